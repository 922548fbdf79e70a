-- Opens a gate whose duplicate set is the store's. Nothing else opens one.
--
-- ARGV   token, epoch, serial, count, then the terms as field, value, ...
-- Reply  1, or 0 if the token no longer holds the gate or the set has another size
local token, epoch, serial, count = ARGV[5], ARGV[6], ARGV[7], ARGV[8]
if not owns(token) or redis.call('HLEN', HOLDERS) ~= tonumber(count) then return 0 end

redis.call('HSET', STATE, 'epoch', epoch, 'serial', serial, 'count', count, 'backlog', 0, unpack(ARGV, 9))
-- The ledger starts as an empty stream, so that a missing one is known to be lost.
redis.call('UNLINK', LEDGER)
redis.call('XDEL', LEDGER, redis.call('XADD', LEDGER, '0-1', 'empty', ''))
redis.call('SREM', BACKLOGGED, coupon_id)
redis.call('HDEL', STATE, 'token', 'token_until', 'lowered_at')
return 1
