-- Deletes the gate of a coupon that the store has marked as freed.
--
-- Reply  1
redis.call('UNLINK', STATE, HOLDERS, LEDGER)
redis.call('SREM', BACKLOGGED, coupon_id)
return 1
