CREATE TABLE `coupond_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `coupond_migrations` VALUES
('1', '0', '1', '2027-01-02 18:27:44'),
('2', '1', '1', '2027-01-02 18:27:45');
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
) ENGINE=InnoDB AUTO_INCREMENT=14 DEFAULT CHARSET=utf8mb4;
INSERT INTO `coupons` VALUES
('1', '411ba214607aa193', '봄 세일', '봄맞이 20% 할인 🌸 <한정> & ''more''', '30', '10', 'user', '2020-03-01 01:00:00.000', '2999-03-01 01:00:00.250', '36500', NULL, '0', '{"할인":"20%","sku":12345678901234567890,"off":0.10,"tags":["봄",null],"note":"a\\\\b\\n\\"c\\""}', '0', '0', '1', '1', '1', '3'),
('2', '0991ff7c80ed1cba', 'lapsed', 'Lapsed', '5', '1', 'user', NULL, NULL, NULL, '2027-01-02 18:27:48.865', '0', NULL, '0', '0', '1', '1', '1', '6'),
('3', '18841052cf132535', NULL, 'No key', '5', '1', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '9'),
('4', '57afa65fc8cf7007', 'hidden', '사과의 쿠폰', '5', '1', 'backend', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '12'),
('5', 'ebae6d2cf0e7682f', 'public', 'Public', '5', '1', 'public', NULL, NULL, NULL, '2999-01-01 00:00:00.000', '0', NULL, '0', '0', '1', '1', '1', '15'),
('6', '42925da871d6390a', 'scheduled', 'Scheduled', '5', '0', 'user', '2999-01-01 00:00:00.000', NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '18'),
('7', 'bc9fc7cd47ea47ad', 'paused', 'Paused', '5', '1', 'user', NULL, NULL, NULL, NULL, '1', NULL, '0', '0', '2', '1', '1', '40'),
('8', '5174f994081dd313', 'ended', 'Ended', '5', '1', 'user', NULL, '2020-01-01 00:00:00.000', NULL, NULL, '0', NULL, '0', '0', '2', '1', '1', '41'),
('9', '23e0241c092ea54e', 'edited', '고친 이름', '8', '1', 'user', NULL, NULL, '36000', NULL, '0', '{"v":2}', '0', '0', '3', '1', '1', '43'),
('10', 'ed87f6de126434eb', 'sold-out', 'Sold out', '2', '2', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '3', '3', '48'),
('11', '79703b043f1618de', 'freed', 'Archived and freed', '5', '2', 'user', NULL, NULL, NULL, NULL, '0', NULL, '1', '1', '2', '1', '1', '45'),
('12', '0fe28fad83539dea', 'last-one', 'Sold out at the last minute', '2', '1', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '36'),
('13', 'f49b8b372ef45969', 'closing', 'Archived at the last minute', '5', '1', 'user', NULL, NULL, NULL, NULL, '0', NULL, '1', '0', '2', '1', '1', '49');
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
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `dead_letters` VALUES
('1', 'f44855a1ea9d70f4f9b4b6bef7a27bc2ee7639cd299066234eb8523529090f88', '2027-01-02 18:27:49.085', 'the message is not an entry in JSON: invalid character ''J'' looking for beginning of value', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'coupond-8356764077ac7ae4-issuances/0/6', 'JSON이 아님'),
('2', 'ed40bad6f3f6c7f9c52b12d6f7d143d24c1694a59df8ad6a0c4d59a4dfcb9b27', '2027-01-02 18:27:49.788', 'the coupon''s total is used up', '10', 'ed87f6de126434eb', '1', '3', 'one-too-many', '2027-01-02 18:27:46.379', NULL, NULL, NULL);
CREATE TABLE `deployment` (
  `singleton` tinyint NOT NULL,
  `id` char(16) NOT NULL,
  `revision` bigint NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `deployment` VALUES
('1', '8356764077ac7ae4', '50');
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
) ENGINE=InnoDB AUTO_INCREMENT=25 DEFAULT CHARSET=utf8mb4;
INSERT INTO `history` VALUES
('1', '1', '2027-01-02 18:27:45.753', 'create', NULL, NULL, NULL, NULL),
('2', '2', '2027-01-02 18:27:45.878', 'create', NULL, NULL, NULL, NULL),
('3', '3', '2027-01-02 18:27:45.941', 'create', NULL, NULL, NULL, NULL),
('4', '4', '2027-01-02 18:27:46.017', 'create', NULL, NULL, NULL, NULL),
('5', '5', '2027-01-02 18:27:46.069', 'create', NULL, NULL, NULL, NULL),
('6', '6', '2027-01-02 18:27:46.117', 'create', NULL, NULL, NULL, NULL),
('7', '7', '2027-01-02 18:27:46.182', 'create', NULL, NULL, NULL, NULL),
('8', '8', '2027-01-02 18:27:46.232', 'create', NULL, NULL, NULL, NULL),
('9', '9', '2027-01-02 18:27:46.285', 'create', NULL, NULL, NULL, NULL),
('10', '10', '2027-01-02 18:27:46.336', 'create', NULL, NULL, NULL, NULL),
('11', '11', '2027-01-02 18:27:46.381', 'create', NULL, NULL, NULL, NULL),
('12', '12', '2027-01-02 18:27:46.412', 'create', NULL, NULL, NULL, NULL),
('13', '13', '2027-01-02 18:27:46.444', 'create', NULL, NULL, NULL, NULL),
('14', '1', '2027-01-02 18:27:46.501', 'redeem', 'redeemed', '주문-1', NULL, NULL),
('15', '1', '2027-01-02 18:27:46.525', 'redeem', 'released', 'cancelled', NULL, NULL),
('16', '1', '2027-01-02 18:27:46.530', 'release', 'released', 'cancelled', NULL, NULL),
('17', '1', '2027-01-02 18:27:46.551', 'revoke', 'revoked', NULL, '고객 요청\n''중복''', NULL),
('18', '7', '2027-01-02 18:27:46.556', 'edit', NULL, NULL, NULL, '{"paused":{"from":false,"to":true}}'),
('19', '8', '2027-01-02 18:27:46.586', 'edit', NULL, NULL, NULL, '{"ends_at":{"from":null,"to":"2020-01-01T00:00:00Z"}}'),
('20', '9', '2027-01-02 18:27:46.603', 'edit', NULL, NULL, NULL, '{"key":{"from":"draft","to":"edited"},"metadata":{"from":{"v":1},"to":{"v":2}},"name":{"from":"Draft","to":"고친 이름"},"total_quantity":{"from":5,"to":12}}'),
('21', '9', '2027-01-02 18:27:46.634', 'edit', NULL, NULL, NULL, '{"total_quantity":{"from":12,"to":8},"validity_days":{"from":null,"to":36000}}'),
('22', '11', '2027-01-02 18:27:46.645', 'archive', NULL, NULL, NULL, NULL),
('23', '13', '2027-01-02 18:27:51.092', 'archive', NULL, NULL, NULL, NULL),
('24', '1', '2027-01-02 18:27:54.124', 'redeem', 'rush-3', 'ahead-of-the-writer', NULL, NULL);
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
('1', '1', '김민준', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '2', 'redeemed', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'redeemed', '주문-1', '2027-01-02 18:27:46.499'),
('1', '3', 'released', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '4', 'revoked', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'revoked', NULL, NULL),
('1', '5', 'Bob', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '6', 'bob', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '7', '007', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '8', '=1+1', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '9', 'say "hi", twice', '2027-01-02 18:27:45.863', '2126-12-09 18:27:45.863', 'issued', NULL, NULL),
('1', '13', 'rush-3', '2027-01-02 18:27:51.070', '2126-12-09 18:27:51.070', 'redeemed', 'ahead-of-the-writer', '2027-01-02 18:27:54.123'),
('2', '1', '김민준', '2027-01-02 18:27:45.932', '2027-01-02 18:27:48.865', 'issued', NULL, NULL),
('3', '1', '김민준', '2027-01-02 18:27:46.013', NULL, 'issued', NULL, NULL),
('4', '1', '김민준', '2027-01-02 18:27:46.066', NULL, 'issued', NULL, NULL),
('5', '1', '김민준', '2027-01-02 18:27:46.111', '2999-01-01 00:00:00.000', 'issued', NULL, NULL),
('7', '1', '김민준', '2027-01-02 18:27:46.231', NULL, 'issued', NULL, NULL),
('8', '1', '김민준', '2027-01-02 18:27:46.282', NULL, 'issued', NULL, NULL),
('9', '1', '김민준', '2027-01-02 18:27:46.331', NULL, 'issued', NULL, NULL),
('10', '1', '김민준', '2027-01-02 18:27:46.379', NULL, 'issued', NULL, NULL),
('10', '2', 'bob', '2027-01-02 18:27:46.379', NULL, 'issued', NULL, NULL),
('11', '1', '김민준', '2027-01-02 18:27:46.410', NULL, 'issued', NULL, NULL),
('11', '2', 'bob', '2027-01-02 18:27:46.410', NULL, 'issued', NULL, NULL),
('12', '1', '김민준', '2027-01-02 18:27:46.441', NULL, 'issued', NULL, NULL),
('13', '1', '김민준', '2027-01-02 18:27:46.476', NULL, 'issued', NULL, NULL);
CREATE TABLE `releases` (
  `coupon_id` bigint NOT NULL,
  `user_id` varbinary(128) NOT NULL,
  `order_id` varbinary(128) NOT NULL,
  PRIMARY KEY (`coupon_id`,`user_id`,`order_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `releases` VALUES
('1', 'released', 'cancelled');
CREATE TABLE `topics` (
  `name` varbinary(249) NOT NULL,
  `consumer_group` varbinary(255) NOT NULL,
  `brokers` text NOT NULL,
  `joins` bigint NOT NULL,
  PRIMARY KEY (`name`,`consumer_group`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `topics` VALUES
('coupond-8356764077ac7ae4-issuances', 'coupond-8356764077ac7ae4-writers', '{{broker}}', '2');
