-- Decides one claim.
-- KEYS: the total, the set of holders. ARGV: the user.
-- Replies with the serial, 0 if sold out, or -1 for a holder.
if redis.call('SISMEMBER', KEYS[2], ARGV[1]) == 1 then
  return -1
end
local issued = redis.call('SCARD', KEYS[2])
if issued >= tonumber(redis.call('GET', KEYS[1])) then
  return 0
end
redis.call('SADD', KEYS[2], ARGV[1])
return issued + 1
