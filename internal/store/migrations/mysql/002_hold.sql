-- Each step is safe to run again: an ALTER runs only while its first new column is missing.
--
-- An older coupond that is still running somewhere must write nothing from now on. The
-- two renamed columns, and history.position having no default, make its statements fail.

-- +goose NO TRANSACTION
-- +goose Up
SET @step = IF(EXISTS (SELECT 1 FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'instances' AND column_name = 'durability'), 'DO 0',
  'ALTER TABLE instances
     CHANGE beat_ms beat_millis BIGINT NOT NULL,
     ADD durability VARCHAR(16) NOT NULL DEFAULT ''aof'',
     ADD marked_revision BIGINT NOT NULL DEFAULT 0,
     ADD excused BOOLEAN NOT NULL DEFAULT FALSE');
PREPARE step FROM @step;
EXECUTE step;

-- holders_version starts at 1, which no older gate has, so each is loaded afresh and
-- learns who is revoked.
SET @step = IF(EXISTS (SELECT 1 FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'coupons' AND column_name = 'holders_version'), 'DO 0',
  'ALTER TABLE coupons
     CHANGE loaded_epoch load_epoch BIGINT NOT NULL DEFAULT 0,
     ADD holders_version BIGINT NOT NULL DEFAULT 1,
     ADD home VARCHAR(100),
     ADD serial_floor BIGINT NOT NULL DEFAULT 0,
     ADD purged BOOLEAN NOT NULL DEFAULT FALSE');
PREPARE step FROM @step;
EXECUTE step;

SET @step = IF(EXISTS (SELECT 1 FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'deployment' AND column_name = 'restores'), 'DO 0',
  'ALTER TABLE deployment
     ADD restores BIGINT NOT NULL DEFAULT 0,
     ADD hold_id CHAR(16),
     ADD hold_reason TEXT,
     ADD held_at DATETIME(3)');
PREPARE step FROM @step;
EXECUTE step;

SET @step = IF(EXISTS (SELECT 1 FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'history' AND column_name = 'position'), 'DO 0',
  'ALTER TABLE history ADD position BIGINT NOT NULL');
PREPARE step FROM @step;
EXECUTE step;
UPDATE history SET position = id WHERE position = 0;

SET @step = IF(EXISTS (SELECT 1 FROM information_schema.statistics
  WHERE table_schema = DATABASE() AND table_name = 'history' AND index_name = 'history_in_order'), 'DO 0',
  'ALTER TABLE history
     DROP KEY history_by_coupon,
     DROP KEY history_by_user,
     ADD KEY history_in_order (position),
     ADD KEY history_of_coupon (coupon_id, position),
     ADD KEY history_of_user (coupon_id, user_id, position)');
PREPARE step FROM @step;
EXECUTE step;

CREATE TABLE IF NOT EXISTS counters (
  name  VARCHAR(16) NOT NULL PRIMARY KEY,
  value BIGINT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT IGNORE INTO counters (name, value) VALUES ('ticks', 0), ('ticks_copied', 0);
INSERT IGNORE INTO counters (name, value) SELECT 'history', COALESCE(MAX(id), 0) FROM history;
