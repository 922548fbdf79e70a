-- Decides a batch of claims: already issued, then window and pause, then stock,
-- then slots.
--
-- ARGV   slots     how many may win
--        by_users  "1" if users ask in person
--        touch     "1" to write even when only pending holders are shown, since
--                  WAIT proves nothing after a call that wrote nothing
--        users...
-- Reply  {refusal} alone if the gate is closed or the coupon is hidden, or
--        {refusal, now, epoch, serial, won, expires_at, starts_at, version, lowered_at,
--         pending_from, index, holding, index, holding, ...}
--
-- The pairs are the users who hold an issuance; those with a serial from
-- pending_from on (if not 0) may still be in the ledger. Of the other users the
-- first `won` have won, and hold the serials up to `serial`; the rest get `refusal`.
local slots, by_users, touch = tonumber(ARGV[5]), ARGV[6] == '1', ARGV[7] == '1'
local USERS_AFTER = 7
local DAY = 86400000

local open, epoch, serial, count,
  total, starts_at, ends_at, validity_days, valid_until, paused, archived, hidden, version, lowered_at, backlog = verify(
  'total', 'starts_at', 'ends_at', 'validity_days', 'valid_until', 'paused', 'archived', 'hidden', 'version', 'lowered_at', 'backlog')
if not open then return {'RECOVERING'} end
if by_users and hidden == '1' then return {'COUPON_NOT_FOUND'} end
starts_at, ends_at, validity_days, valid_until = tonumber(starts_at), tonumber(ends_at), tonumber(validity_days), tonumber(valid_until)
local stock = total - count

local now = clock()
local refusal, room = nil, 0
if archived == '1' then refusal = 'ENDED'
elseif now < starts_at then refusal = 'NOT_STARTED'
elseif (ends_at > 0 and now >= ends_at) or (valid_until > 0 and now >= valid_until) then refusal = 'ENDED'
elseif paused == '1' then refusal = 'PAUSED'
elseif stock <= slots then refusal, room = 'SOLD_OUT', stock
else refusal, room = 'QUEUE_FULL', slots
end

local expires_at = valid_until
if validity_days > 0 and (valid_until == 0 or now + validity_days * DAY < valid_until) then
  expires_at = now + validity_days * DAY
end

local reply = {refusal, now, epoch, serial, 0, expires_at, starts_at, tonumber(version), tonumber(lowered_at or 0), 0}
local HEAD = #reply
local held = redis.call('HMGET', HOLDERS, unpack(ARGV, USERS_AFTER + 1))
local size, won, winners, holdings, fields = HEAD, 0, {}, {}, {}
local format = room > 0 and string.format('%%d %d %d', now, expires_at)
for i = 1, #held do
  local user = ARGV[USERS_AFTER + i]
  local holding = held[i] or holdings[user]
  if holding then
    reply[size + 1], reply[size + 2] = i - 1, holding
    size = size + 2
  elseif won < room then
    won = won + 1
    holding = string.format(format, serial + won)
    winners[won], holdings[user] = user, holding
    fields[2 * won - 1], fields[2 * won] = user, holding
  end
end

if won > 0 then
  redis.call('SADD', BACKLOGGED, coupon_id)
  redis.call('XADD', LEDGER, string.format('%d-%d', epoch, serial + 1),
    'issued_at', now, 'expires_at', expires_at, 'users', table.concat(winners, '\n'))
  redis.call('HSET', HOLDERS, unpack(fields))
  redis.call('HSET', STATE, 'serial', serial + won, 'count', count + won, 'backlog', backlog + won)
  reply[4], reply[5] = serial + won, won
end
if size > HEAD then
  reply[HEAD] = oldest()
  if touch and won == 0 and reply[HEAD] > 0 then redis.call('HINCRBY', STATE, 'touches', 1) end
end
return reply
