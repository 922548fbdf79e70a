-- Adds holders to the duplicate set of a closed gate. With none, it empties the set.
--
-- ARGV   token, user, holding, user, holding, ...
-- Reply  1, or 0 if the token no longer holds the gate
if not owns(ARGV[5]) then return 0 end
if #ARGV == 5 then
  redis.call('HDEL', STATE, 'count')
  redis.call('UNLINK', HOLDERS)
else
  redis.call('HSET', HOLDERS, unpack(ARGV, 6))
end
return 1
