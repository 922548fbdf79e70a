-- +goose Up
CREATE TABLE deployment (
  singleton INTEGER PRIMARY KEY,
  id        TEXT NOT NULL,
  revision  INTEGER NOT NULL
);

CREATE TABLE coupons (
  id              INTEGER PRIMARY KEY AUTOINCREMENT,
  uid             TEXT NOT NULL,
  coupon_key      TEXT UNIQUE,
  name            TEXT NOT NULL,
  total_quantity  INTEGER NOT NULL,
  issued_quantity INTEGER NOT NULL DEFAULT 0,
  access          TEXT NOT NULL,
  starts_at       DATETIME,
  ends_at         DATETIME,
  validity_days   INTEGER,
  valid_until     DATETIME,
  paused          BOOLEAN NOT NULL,
  metadata        TEXT,
  archived        BOOLEAN NOT NULL DEFAULT FALSE,
  freed           BOOLEAN NOT NULL DEFAULT FALSE,
  version         INTEGER NOT NULL DEFAULT 1,
  epoch           INTEGER NOT NULL DEFAULT 0,
  loaded_epoch    INTEGER NOT NULL DEFAULT 0,
  revision        INTEGER NOT NULL DEFAULT 0,
  CONSTRAINT never_oversold CHECK (issued_quantity <= total_quantity)
);
CREATE INDEX coupons_by_revision ON coupons (revision);

CREATE TABLE issuances (
  coupon_id   INTEGER NOT NULL,
  serial      INTEGER NOT NULL,
  user_id     TEXT NOT NULL,
  issued_at   DATETIME NOT NULL,
  expires_at  DATETIME,
  status      TEXT NOT NULL DEFAULT 'issued',
  order_id    TEXT,
  redeemed_at DATETIME,
  PRIMARY KEY (coupon_id, serial),
  CONSTRAINT one_each UNIQUE (user_id, coupon_id)
) WITHOUT ROWID;

CREATE TABLE releases (
  coupon_id INTEGER NOT NULL,
  user_id   TEXT NOT NULL,
  order_id  TEXT NOT NULL,
  PRIMARY KEY (coupon_id, user_id, order_id)
) WITHOUT ROWID;

CREATE TABLE history (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  coupon_id   INTEGER NOT NULL,
  happened_at DATETIME NOT NULL,
  action      TEXT NOT NULL,
  user_id     TEXT,
  order_id    TEXT,
  reason      TEXT,
  changes     TEXT
);
CREATE INDEX history_by_coupon ON history (coupon_id, id);
CREATE INDEX history_by_user ON history (coupon_id, user_id, id);

CREATE TABLE dead_letters (
  id          INTEGER PRIMARY KEY AUTOINCREMENT,
  fingerprint TEXT NOT NULL UNIQUE,
  parked_at   DATETIME NOT NULL,
  reason      TEXT NOT NULL,
  coupon_id   INTEGER,
  coupon_uid  TEXT,
  epoch       INTEGER,
  serial      INTEGER,
  user_id     TEXT,
  issued_at   DATETIME,
  expires_at  DATETIME,
  source      TEXT,
  payload     BLOB
);
CREATE INDEX dead_letters_by_coupon ON dead_letters (coupon_id);

CREATE TABLE instances (
  id          TEXT NOT NULL PRIMARY KEY,
  beats       INTEGER NOT NULL,
  beat_ms     INTEGER NOT NULL,
  seen        INTEGER NOT NULL,
  settled     INTEGER NOT NULL,
  topic       TEXT,
  topic_group TEXT
);

CREATE TABLE topics (
  name           TEXT NOT NULL,
  consumer_group TEXT NOT NULL,
  brokers        TEXT NOT NULL,
  joins          INTEGER NOT NULL,
  PRIMARY KEY (name, consumer_group)
);
