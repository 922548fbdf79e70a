CREATE TABLE `coupond_migrations` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `version_id` bigint NOT NULL,
  `is_applied` tinyint(1) NOT NULL,
  `tstamp` datetime DEFAULT CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=3 DEFAULT CHARSET=utf8mb4;
INSERT INTO `coupond_migrations` VALUES
('1', '0', '1', '2027-01-02 18:27:44'),
('2', '1', '1', '2027-01-02 18:27:44');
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
('1', 'f6f87cbe3c6762d3', '봄 세일', '봄맞이 20% 할인 🌸 <한정> & ''more''', '30', '9', 'user', '2020-03-01 01:00:00.000', '2999-03-01 01:00:00.250', '36500', NULL, '0', '{"할인":"20%","sku":12345678901234567890,"off":0.10,"tags":["봄",null],"note":"a\\\\b\\n\\"c\\""}', '0', '0', '1', '1', '1', '3'),
('2', '571509fc7453d6e9', 'lapsed', 'Lapsed', '5', '1', 'user', NULL, NULL, NULL, '2027-01-02 18:27:48.714', '0', NULL, '0', '0', '1', '1', '1', '6'),
('3', '0d3bd601aa66c0b0', NULL, 'No key', '5', '1', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '9'),
('4', '81538153fb10ebdb', 'hidden', '사과의 쿠폰', '5', '1', 'backend', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '12'),
('5', '658b99494d88f738', 'public', 'Public', '5', '1', 'public', NULL, NULL, NULL, '2999-01-01 00:00:00.000', '0', NULL, '0', '0', '1', '1', '1', '15'),
('6', 'db75958f1a8297b0', 'scheduled', 'Scheduled', '5', '0', 'user', '2999-01-01 00:00:00.000', NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '18'),
('7', 'f9bdb441a6983152', 'paused', 'Paused', '5', '1', 'user', NULL, NULL, NULL, NULL, '1', NULL, '0', '0', '2', '1', '1', '40'),
('8', '96d778fd3ae2d12a', 'ended', 'Ended', '5', '1', 'user', NULL, '2020-01-01 00:00:00.000', NULL, NULL, '0', NULL, '0', '0', '2', '1', '1', '41'),
('9', '94df046f05fd22c7', 'edited', '고친 이름', '8', '1', 'user', NULL, NULL, '36000', NULL, '0', '{"v":2}', '0', '0', '3', '1', '1', '43'),
('10', '2fe402dad3ddbc34', 'sold-out', 'Sold out', '2', '2', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '3', '3', '48'),
('11', 'f400103811fea51d', 'freed', 'Archived and freed', '5', '2', 'user', NULL, NULL, NULL, NULL, '0', NULL, '1', '1', '2', '1', '1', '45'),
('12', '125599966922fa85', 'last-one', 'Sold out at the last minute', '2', '1', 'user', NULL, NULL, NULL, NULL, '0', NULL, '0', '0', '1', '1', '1', '36'),
('13', 'cd57ae5dec7b2a53', 'closing', 'Archived at the last minute', '5', '1', 'user', NULL, NULL, NULL, NULL, '0', NULL, '1', '0', '2', '1', '1', '49');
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
('1', 'bafd3a6d9149696dd4892c6d87a6f1abc60d7699bda241e4f09b34a2ad6b6583', '2027-01-02 18:27:48.976', 'the message is not an entry in JSON: invalid character ''J'' looking for beginning of value', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'coupond-4559fa6f0b5481b8-issuances/0/6', 'JSON이 아님'),
('2', '7d74138dd9d8ce609baf44f1020bc5406157ed49885dda2566df915a111de711', '2027-01-02 18:27:50.272', 'the coupon''s total is used up', '10', '2fe402dad3ddbc34', '1', '3', 'one-too-many', '2027-01-02 18:27:46.275', NULL, NULL, NULL);
CREATE TABLE `deployment` (
  `singleton` tinyint NOT NULL,
  `id` char(16) NOT NULL,
  `revision` bigint NOT NULL,
  PRIMARY KEY (`singleton`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `deployment` VALUES
('1', '4559fa6f0b5481b8', '50');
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
) ENGINE=InnoDB AUTO_INCREMENT=24 DEFAULT CHARSET=utf8mb4;
INSERT INTO `history` VALUES
('1', '1', '2027-01-02 18:27:45.601', 'create', NULL, NULL, NULL, NULL),
('2', '2', '2027-01-02 18:27:45.728', 'create', NULL, NULL, NULL, NULL),
('3', '3', '2027-01-02 18:27:45.832', 'create', NULL, NULL, NULL, NULL),
('4', '4', '2027-01-02 18:27:45.909', 'create', NULL, NULL, NULL, NULL),
('5', '5', '2027-01-02 18:27:45.980', 'create', NULL, NULL, NULL, NULL),
('6', '6', '2027-01-02 18:27:46.032', 'create', NULL, NULL, NULL, NULL),
('7', '7', '2027-01-02 18:27:46.104', 'create', NULL, NULL, NULL, NULL),
('8', '8', '2027-01-02 18:27:46.150', 'create', NULL, NULL, NULL, NULL),
('9', '9', '2027-01-02 18:27:46.196', 'create', NULL, NULL, NULL, NULL),
('10', '10', '2027-01-02 18:27:46.229', 'create', NULL, NULL, NULL, NULL),
('11', '11', '2027-01-02 18:27:46.281', 'create', NULL, NULL, NULL, NULL),
('12', '12', '2027-01-02 18:27:46.335', 'create', NULL, NULL, NULL, NULL),
('13', '13', '2027-01-02 18:27:46.370', 'create', NULL, NULL, NULL, NULL),
('14', '1', '2027-01-02 18:27:46.428', 'redeem', 'redeemed', '주문-1', NULL, NULL),
('15', '1', '2027-01-02 18:27:46.465', 'redeem', 'released', 'cancelled', NULL, NULL),
('16', '1', '2027-01-02 18:27:46.485', 'release', 'released', 'cancelled', NULL, NULL),
('17', '1', '2027-01-02 18:27:46.491', 'revoke', 'revoked', NULL, '고객 요청\n''중복''', NULL),
('18', '7', '2027-01-02 18:27:46.507', 'edit', NULL, NULL, NULL, '{"paused":{"from":false,"to":true}}'),
('19', '8', '2027-01-02 18:27:46.526', 'edit', NULL, NULL, NULL, '{"ends_at":{"from":null,"to":"2020-01-01T00:00:00Z"}}'),
('20', '9', '2027-01-02 18:27:46.540', 'edit', NULL, NULL, NULL, '{"key":{"from":"draft","to":"edited"},"metadata":{"from":{"v":1},"to":{"v":2}},"name":{"from":"Draft","to":"고친 이름"},"total_quantity":{"from":5,"to":12}}'),
('21', '9', '2027-01-02 18:27:46.552', 'edit', NULL, NULL, NULL, '{"total_quantity":{"from":12,"to":8},"validity_days":{"from":null,"to":36000}}'),
('22', '11', '2027-01-02 18:27:46.564', 'archive', NULL, NULL, NULL, NULL),
('23', '13', '2027-01-02 18:27:51.217', 'archive', NULL, NULL, NULL, NULL);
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
('e962b4fb6684ead1', '8', '1798914474114', '50', '48', NULL, NULL);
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
('1', '1', '김민준', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('1', '2', 'redeemed', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'redeemed', '주문-1', '2027-01-02 18:27:46.427'),
('1', '3', 'released', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('1', '4', 'revoked', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'revoked', NULL, NULL),
('1', '5', 'Bob', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('1', '6', 'bob', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('1', '7', '007', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('1', '8', '=1+1', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('1', '9', 'say "hi", twice', '2027-01-02 18:27:45.711', '2126-12-09 18:27:45.711', 'issued', NULL, NULL),
('2', '1', '김민준', '2027-01-02 18:27:45.819', '2027-01-02 18:27:48.714', 'issued', NULL, NULL),
('3', '1', '김민준', '2027-01-02 18:27:45.895', NULL, 'issued', NULL, NULL),
('4', '1', '김민준', '2027-01-02 18:27:45.971', NULL, 'issued', NULL, NULL),
('5', '1', '김민준', '2027-01-02 18:27:46.022', '2999-01-01 00:00:00.000', 'issued', NULL, NULL),
('7', '1', '김민준', '2027-01-02 18:27:46.144', NULL, 'issued', NULL, NULL),
('8', '1', '김민준', '2027-01-02 18:27:46.182', NULL, 'issued', NULL, NULL),
('9', '1', '김민준', '2027-01-02 18:27:46.222', NULL, 'issued', NULL, NULL),
('10', '1', '김민준', '2027-01-02 18:27:46.275', NULL, 'issued', NULL, NULL),
('10', '2', 'bob', '2027-01-02 18:27:46.275', NULL, 'issued', NULL, NULL),
('11', '1', '김민준', '2027-01-02 18:27:46.332', NULL, 'issued', NULL, NULL),
('11', '2', 'bob', '2027-01-02 18:27:46.332', NULL, 'issued', NULL, NULL),
('12', '1', '김민준', '2027-01-02 18:27:46.366', NULL, 'issued', NULL, NULL),
('13', '1', '김민준', '2027-01-02 18:27:46.390', NULL, 'issued', NULL, NULL);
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
