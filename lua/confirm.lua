-- Deletes ledger entries that the store has committed. It works on a closed gate too.
--
-- ARGV   name, size, name, size, ...
-- Reply  1
local confirmed = 0
for i = 5, #ARGV, 2 do
  confirmed = confirmed + redis.call('XDEL', LEDGER, ARGV[i]) * ARGV[i + 1]
end
if confirmed > 0 then
  redis.call('HINCRBY', STATE, 'backlog', -confirmed)
  if redis.call('XLEN', LEDGER) == 0 then redis.call('SREM', BACKLOGGED, coupon_id) end
end
return 1
