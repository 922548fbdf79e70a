-- Closes a gate that fails its check, under a token that names one attempt at
-- recovery. With the token that holds the gate, it renews the lease.
--
-- ARGV   token, lease_ms
--        renew  "1" if the attempt has closed the gate before, and must not do so anew
-- Reply  1 if the token holds the gate; 0 if the gate is sound or is someone else's
local token, lease, renew = ARGV[5], tonumber(ARGV[6]), ARGV[7] == '1'
local now = clock()

if not owns(token) then
  if renew or verify() then return 0 end
  -- A token that was written under another identity came out of a snapshot or a
  -- replica, and its attempt can no longer write.
  local s = redis.call('HMGET', STATE, 'identity', 'token_until')
  if s[1] == identity and s[2] and now < tonumber(s[2]) then return 0 end
end
redis.call('HSET', STATE, 'identity', identity, 'token', token, 'token_until', now + lease)
return 1
