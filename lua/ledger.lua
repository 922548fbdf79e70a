-- Reads ledger entries, oldest first, until it has enough issuances.
local STEP = 16

-- A plain search, since the embedded Redis is very slow to match patterns.
local function count_lines(text)
  local lines, line_end = 0, 0
  while line_end do
    lines = lines + 1
    line_end = string.find(text, '\n', line_end + 1, true)
  end
  return lines
end

local names, issued_at, expires_at, users = {}, {}, {}, {}
local from, issuances = args.from, 0
repeat
  local entries = redis.call('XRANGE', LEDGER, from, '+', 'COUNT', STEP)
  for _, entry in ipairs(entries) do
    local n, name, fields = #names + 1, entry[1], entry[2]
    -- The fields are name, value, ... in the order that claim.lua writes them.
    names[n], issued_at[n], expires_at[n], users[n] = name, fields[2], fields[4], fields[6]
    issuances = issuances + count_lines(users[n])
    -- Redis 6.0 has no exclusive ranges, so the next step starts at the next serial.
    local epoch, first_serial = string.match(name, '(%d+)%-(%d+)')
    from = string.format('%s-%d', epoch, first_serial + 1)
  end
until #entries < STEP or issuances >= args.enough
return reply{names = names, issued_at = issued_at, expires_at = expires_at, users = users}
