-- Deletes the gate of a coupon that the store has marked as freed.
redis.call('UNLINK', STATE, HOLDERS, LEDGER)
redis.call('SREM', BACKLOGGED, args.coupon_id)
return reply{}
