CREATE TABLE `coupond_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `coupond_migrations` VALUES
('1', '0', '1', '2027-01-02 18:27:35'),
('2', '1', '1', '2027-01-02 18:27:35');
CREATE TABLE `coupons` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `uid` char(16) NOT NULL,
  `coupon_key` varbinary(128) DEFAULT NULL,
  `name` varchar(600) NOT NULL,
  `total_quantity` bigint NOT NULL,
  `issued_quantity` bigint NOT NULL DEFAULT '0',
  `access` varchar(16) NOT NULL,
  `starts_at` datetime(3) DEFAULT NULL,
  `ends_at` datetime(3) DEFAULT NULL,
  `validity_days` int DEFAULT NULL,
  `valid_until` datetime(3) DEFAULT NULL,
  `paused` tinyint(1) NOT NULL,
  `metadata` text,
  `archived` tinyint(1) NOT NULL DEFAULT '0',
  `freed` tinyint(1) NOT NULL DEFAULT '0',
  `version` bigint NOT NULL DEFAULT '1',
  `epoch` bigint NOT NULL DEFAULT '0',
  `loaded_epoch` bigint NOT NULL DEFAULT '0',
  `revision` bigint NOT NULL DEFAULT '0',
  PRIMARY KEY (`id`),
  UNIQUE KEY `coupons_by_key` (`coupon_key`),
  KEY `coupons_by_revision` (`revision`),
  CONSTRAINT `never_oversold` CHECK ((`issued_quantity` <= `total_quantity`))
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `coupons` VALUES
('1', 'dc64063ccff26b48', 'lowered', '반값', '20', '3', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '3');
CREATE TABLE `dead_letters` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `fingerprint` char(64) NOT NULL,
  `parked_at` datetime(3) NOT NULL,
  `reason` text NOT NULL,
  `coupon_id` bigint DEFAULT NULL,
  `coupon_uid` char(16) DEFAULT NULL,
  `epoch` bigint DEFAULT NULL,
  `serial` bigint DEFAULT NULL,
  `user_id` varbinary(128) DEFAULT NULL,
  `issued_at` datetime(3) DEFAULT NULL,
  `expires_at` datetime(3) DEFAULT NULL,
  `source` varchar(300) DEFAULT NULL,
  `payload` longblob,
  PRIMARY KEY (`id`),
  UNIQUE KEY `parked_once` (`fingerprint`),
  KEY `dead_letters_by_coupon` (`coupon_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
CREATE TABLE `deployment` (
  `singleton` tinyint NOT NULL,
  `id` char(16) NOT NULL,
  `revision` bigint NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `deployment` VALUES
('1', 'c4cd125f8762859c', '3');
CREATE TABLE `history` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `coupon_id` bigint NOT NULL,
  `happened_at` datetime(3) NOT NULL,
  `action` varchar(16) NOT NULL,
  `user_id` varbinary(128) DEFAULT NULL,
  `order_id` varbinary(128) DEFAULT NULL,
  `reason` text,
  `changes` mediumtext,
  PRIMARY KEY (`id`),
  KEY `history_by_coupon` (`coupon_id`,`id`),
  KEY `history_by_user` (`coupon_id`,`user_id`,`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
INSERT INTO `history` VALUES
('1', '1', '2027-01-02 18:27:35.959', 'create', NULL, NULL, NULL, NULL);
CREATE TABLE `instances` (
  `id` char(16) NOT NULL,
  `beats` bigint NOT NULL,
  `beat_ms` bigint NOT NULL,
  `seen` bigint NOT NULL,
  `settled` bigint NOT NULL,
  `topic` varbinary(249) DEFAULT NULL,
  `topic_group` varbinary(255) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `instances` VALUES
('f29874ead59a2829', '1', '1798914456001', '3', '3', NULL, NULL);
CREATE TABLE `issuances` (
  `coupon_id` bigint NOT NULL,
  `serial` bigint NOT NULL,
  `user_id` varbinary(128) NOT NULL,
  `issued_at` datetime(3) NOT NULL,
  `expires_at` datetime(3) DEFAULT NULL,
  `status` enum('issued','redeemed','revoked') NOT NULL DEFAULT 'issued',
  `order_id` varbinary(128) DEFAULT NULL,
  `redeemed_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`coupon_id`,`serial`),
  UNIQUE KEY `one_each` (`user_id`,`coupon_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `issuances` VALUES
('1', '1', 'early-1', '2027-01-02 18:27:36.015', NULL, 'issued', NULL, NULL),
('1', '2', 'early-2', '2027-01-02 18:27:36.015', NULL, 'issued', NULL, NULL),
('1', '3', 'early-3', '2027-01-02 18:27:36.015', NULL, 'issued', NULL, NULL);
CREATE TABLE `releases` (
  `coupon_id` bigint NOT NULL,
  `user_id` varbinary(128) NOT NULL,
  `order_id` varbinary(128) NOT NULL,
  PRIMARY KEY (`coupon_id`,`user_id`,`order_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
CREATE TABLE `topics` (
  `name` varbinary(249) NOT NULL,
  `consumer_group` varbinary(255) NOT NULL,
  `brokers` text NOT NULL,
  `joins` bigint NOT NULL,
  PRIMARY KEY (`name`,`consumer_group`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
