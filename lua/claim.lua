-- Decides a batch of claims, in order. For each it checks: already issued, then
-- the window and pause, then whether the instance is barred, then the stock and the slots.
--
-- Each claim's result is 'ISSUED', the code of a refusal, or the value that HOLDERS
-- has for a user who won before.
local DAY = 86400000
local state, now, users = read_state(), clock(), args.users

if not is_open(state) then
  local results = {}
  for i = 1, #users do results[i] = 'RECOVERING' end
  return reply{results = results, changing = is_changing(state, now)}
end

-- `room` is how many may win, and `refusal` is what the others are told.
local stock = state.total - state.count
local function has_passed(time) return time > 0 and now >= time end
local refusal, room
if state.archived == 1 then refusal, room = 'ENDED', 0
elseif now < state.starts_at then refusal, room = 'NOT_STARTED', 0
elseif has_passed(state.ends_at) or has_passed(state.valid_until) then refusal, room = 'ENDED', 0
elseif state.paused == 1 then refusal, room = 'PAUSED', 0
elseif stock > 0 and args.revision < state.min_revision then refusal, room = 'UNAVAILABLE', 0
elseif stock <= args.slots then refusal, room = 'SOLD_OUT', stock
else refusal, room = 'QUEUE_FULL', args.slots
end

local expires_at = state.valid_until
if state.validity_days > 0 then
  local by_days = now + state.validity_days * DAY
  if expires_at == 0 or by_days < expires_at then expires_at = by_days end
end

local results = redis.call('HMGET', HOLDERS, unpack(users))
local won, winners, new_holders, won_here = 0, {}, {}, {}
local any_holder = false
-- A winner's value in HOLDERS, with a %d left for the serial.
local holder_format = room > 0 and string.format('%%d %d %d', now, expires_at)
for i = 1, #users do
  local user = users[i]
  local held = results[i] or won_here[user]
  if held then
    results[i] = held
    any_holder = true
  elseif won < room then
    results[i] = 'ISSUED'
    won = won + 1
    winners[won] = user
    won_here[user] = string.format(holder_format, state.serial + won)
    new_holders[2 * won - 1], new_holders[2 * won] = user, won_here[user]
  else
    results[i] = refusal
  end
end

if won > 0 then
  local name = string.format('%d-%d', state.epoch, state.serial + 1)
  redis.call('XADD', LEDGER, name, 'issued_at', now, 'expires_at', expires_at, 'users', table.concat(winners, '\n'))
  change_index(with_reference, name, winners, 1, won)
  if state.backlog == 0 then change_backlogged('SADD') end
  redis.call('HSET', HOLDERS, unpack(new_holders))
  redis.call('HSET', STATE, 'serial', state.serial + won, 'count', state.count + won, 'backlog', state.backlog + won)
end

local pending_from = 0
if any_holder then pending_from = oldest_entry() end
-- Nobody reads 'touches'. It gives WAIT a write of this connection to wait for.
if args.touch and won == 0 and pending_from > 0 then
  redis.call('HINCRBY', STATE, 'touches', 1)
end

return reply{
  results = results, open = true, now = now, epoch = state.epoch, serial = state.serial + won, won = won,
  expires_at = expires_at, starts_at = state.starts_at, pending_from = pending_from,
  version = state.version, total = state.total,
}
