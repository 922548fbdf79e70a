-- MySQL commits each of these by itself, so each is safe to run again.
-- IDs from users are VARBINARY, since every text collation finds some different
-- IDs equal. There are no foreign keys: their share locks deadlock the writers.

-- +goose NO TRANSACTION
-- +goose Up
CREATE TABLE IF NOT EXISTS deployment (
  singleton TINYINT NOT NULL PRIMARY KEY,
  id        CHAR(16) NOT NULL,
  revision  BIGINT NOT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS coupons (
  id              BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  uid             CHAR(16) NOT NULL,
  coupon_key      VARBINARY(128),
  name            VARCHAR(600) NOT NULL,
  total_quantity  BIGINT NOT NULL,
  issued_quantity BIGINT NOT NULL DEFAULT 0,
  access          VARCHAR(16) NOT NULL,
  starts_at       DATETIME(3),
  ends_at         DATETIME(3),
  validity_days   INT,
  valid_until     DATETIME(3),
  paused          BOOLEAN NOT NULL,
  metadata        TEXT,
  archived        BOOLEAN NOT NULL DEFAULT FALSE,
  freed           BOOLEAN NOT NULL DEFAULT FALSE,
  version         BIGINT NOT NULL DEFAULT 1,
  epoch           BIGINT NOT NULL DEFAULT 0,
  loaded_epoch    BIGINT NOT NULL DEFAULT 0,
  revision        BIGINT NOT NULL DEFAULT 0,
  UNIQUE KEY coupons_by_key (coupon_key),
  KEY coupons_by_revision (revision),
  CONSTRAINT never_oversold CHECK (issued_quantity <= total_quantity)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS issuances (
  coupon_id   BIGINT NOT NULL,
  serial      BIGINT NOT NULL,
  user_id     VARBINARY(128) NOT NULL,
  issued_at   DATETIME(3) NOT NULL,
  expires_at  DATETIME(3),
  status      ENUM('issued', 'redeemed', 'revoked') NOT NULL DEFAULT 'issued',
  order_id    VARBINARY(128),
  redeemed_at DATETIME(3),
  PRIMARY KEY (coupon_id, serial),
  UNIQUE KEY one_each (user_id, coupon_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS releases (
  coupon_id BIGINT NOT NULL,
  user_id   VARBINARY(128) NOT NULL,
  order_id  VARBINARY(128) NOT NULL,
  PRIMARY KEY (coupon_id, user_id, order_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS history (
  id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  coupon_id   BIGINT NOT NULL,
  happened_at DATETIME(3) NOT NULL,
  action      VARCHAR(16) NOT NULL,
  user_id     VARBINARY(128),
  order_id    VARBINARY(128),
  reason      TEXT,
  changes     MEDIUMTEXT,
  KEY history_by_coupon (coupon_id, id),
  KEY history_by_user (coupon_id, user_id, id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS dead_letters (
  id          BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  fingerprint CHAR(64) NOT NULL,
  parked_at   DATETIME(3) NOT NULL,
  reason      TEXT NOT NULL,
  coupon_id   BIGINT,
  coupon_uid  CHAR(16),
  epoch       BIGINT,
  serial      BIGINT,
  user_id     VARBINARY(128),
  issued_at   DATETIME(3),
  expires_at  DATETIME(3),
  source      VARCHAR(300),
  payload     LONGBLOB,
  UNIQUE KEY parked_once (fingerprint),
  KEY dead_letters_by_coupon (coupon_id)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS instances (
  id          CHAR(16) NOT NULL PRIMARY KEY,
  beats       BIGINT NOT NULL,
  beat_ms     BIGINT NOT NULL,
  seen        BIGINT NOT NULL,
  settled     BIGINT NOT NULL,
  topic       VARBINARY(249),
  topic_group VARBINARY(255)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;

CREATE TABLE IF NOT EXISTS topics (
  name           VARBINARY(249) NOT NULL,
  consumer_group VARBINARY(255) NOT NULL,
  brokers        TEXT NOT NULL,
  joins          BIGINT NOT NULL,
  PRIMARY KEY (name, consumer_group)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
