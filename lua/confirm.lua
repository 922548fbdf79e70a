-- Deletes ledger entries that the store has committed. It works on a closed gate too.
local entries, confirmed = args.entries, 0
for i = 1, #entries, 2 do
  local name, size = entries[i], entries[i + 1]
  if redis.call('XDEL', LEDGER, name) == 1 then confirmed = confirmed + size end
end

if confirmed > 0 then
  redis.call('HINCRBY', STATE, 'backlog', -confirmed)
  if redis.call('XLEN', LEDGER) == 0 then redis.call('SREM', BACKLOGGED, args.coupon_id) end
end
return reply{}
