-- Reads ledger entries, oldest first, until it has enough issuances.
--
-- ARGV   from    the lowest name to return
--        enough
-- Reply  {name, issued_at, expires_at, users, name, ...}
local from, enough = ARGV[5], tonumber(ARGV[6])
local STEP = 16

local reply, issuances = {}, 0
repeat
  local entries = redis.call('XRANGE', LEDGER, from, '+', 'COUNT', STEP)
  for _, entry in ipairs(entries) do
    local size, fields = #reply, entry[2]
    reply[size + 1], reply[size + 2], reply[size + 3], reply[size + 4] = entry[1], fields[2], fields[4], fields[6]
    local _, separators = string.gsub(fields[6], '\n', '')
    issuances = issuances + separators + 1
    from = '(' .. entry[1]
  end
until #entries < STEP or issuances >= enough
return reply
