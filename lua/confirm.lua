-- Deletes ledger entries that the store has committed, and their users' references to
-- them. It works on a closed gate too.
local list, confirmed, at = args.entries, 0, 1
while at <= #list do
  local name, size = list[at], list[at + 1] + 0
  if redis.call('XDEL', LEDGER, name) == 1 then confirmed = confirmed + size end
  change_index(without_reference, name, list, at + 2, at + 1 + size)
  at = at + 2 + size
end

if confirmed > 0 and redis.call('HINCRBY', STATE, 'backlog', -confirmed) <= 0 then change_backlogged('SREM') end
return reply{}
