-- Deletes ledger entries that the store has committed, and their users' references to
-- them. It works on a closed gate too.
local list, confirmed = args.entries, 0
local users, references = {}, {}
local i = 1
while i <= #list do
  local name, size = list[i], tonumber(list[i + 1])
  if redis.call('XDEL', LEDGER, name) == 1 then confirmed = confirmed + size end
  local entry = reference(name)
  for j = i + 2, i + 1 + size do
    local n = #users + 1
    users[n], references[n] = list[j], entry
  end
  i = i + 2 + size
end

if confirmed > 0 then
  redis.call('HINCRBY', STATE, 'backlog', -confirmed)
  if redis.call('XLEN', LEDGER) == 0 then redis.call('SREM', BACKLOGGED, args.coupon_id) end
end

-- Most users have one pending win, and leave PENDING with it.
local values, cleared = redis.call('HMGET', PENDING, unpack(users)), {}
for n = 1, #users do
  local value = values[n]
  if value == references[n] then
    cleared[#cleared + 1] = users[n]
  elseif value then
    local from, to = string.find(value, references[n], 1, true)
    if from then redis.call('HSET', PENDING, users[n], string.sub(value, 1, from - 1) .. string.sub(value, to + 1)) end
  end
end
if #cleared > 0 then redis.call('HDEL', PENDING, unpack(cleared)) end
return reply{}
