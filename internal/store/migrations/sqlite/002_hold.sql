-- The same tables as in MySQL, whose migration has the reasons.

-- +goose Up
ALTER TABLE instances RENAME COLUMN beat_ms TO beat_millis;
ALTER TABLE instances ADD durability TEXT NOT NULL DEFAULT 'commit';
ALTER TABLE instances ADD marked_revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE instances ADD excused BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE coupons RENAME COLUMN loaded_epoch TO load_epoch;
ALTER TABLE coupons ADD holders_version INTEGER NOT NULL DEFAULT 1;
ALTER TABLE coupons ADD home TEXT;
ALTER TABLE coupons ADD serial_floor INTEGER NOT NULL DEFAULT 0;
ALTER TABLE coupons ADD purged BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE deployment ADD restores INTEGER NOT NULL DEFAULT 0;
ALTER TABLE deployment ADD hold_id TEXT;
ALTER TABLE deployment ADD hold_reason TEXT;
ALTER TABLE deployment ADD held_at DATETIME;

ALTER TABLE history ADD position INTEGER NOT NULL DEFAULT 0;
UPDATE history SET position = id;
DROP INDEX history_by_coupon;
DROP INDEX history_by_user;
CREATE INDEX history_in_order ON history (position);
CREATE INDEX history_of_coupon ON history (coupon_id, position);
CREATE INDEX history_of_user ON history (coupon_id, user_id, position);

CREATE TABLE counters (
  name  TEXT PRIMARY KEY,
  value INTEGER NOT NULL
);
INSERT INTO counters (name, value) VALUES ('ticks', 0), ('ticks_copied', 0);
INSERT INTO counters (name, value) SELECT 'history', COALESCE(MAX(id), 0) FROM history;
