-- Frees a lock, unless its lease has ended and another claim holds it.
-- KEYS: the lock. ARGV: the holder's token. Replies 1 if it was freed.
if redis.call('GET', KEYS[1]) == ARGV[1] then
  return redis.call('DEL', KEYS[1])
end
return 0
