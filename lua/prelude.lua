-- Stands before every script.
--
-- KEYS  state       hash: the coupon's terms and counters
--       holders     hash: user -> "serial issued_at expires_at"
--       ledger      stream: one entry for each call with winners, named epoch-first_serial
--       backlogged  set: the coupons of this hash tag whose ledger is not empty
-- ARGV  identity    of the Redis process and history that this connection is to
--       coupon_id
--       seen_epoch, seen_serial   the furthest that the caller knows the gate to have got
--       ...         the script's own, from ARGV[5]
--
-- Redis does not roll a script back, so each checks first and writes last. None
-- has a #!lua line: without one, a Redis that is out of memory refuses a script at
-- its first write, and still answers the claims that write nothing.
local STATE, HOLDERS, LEDGER, BACKLOGGED = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local identity, coupon_id = ARGV[1], ARGV[2]

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Returns whether the gate may decide; its epoch, highest serial and count; and
-- then any further fields of the state that are named, each false if missing.
local function verify(...)
  local s = redis.call('HMGET', STATE, 'identity', 'token', 'epoch', 'serial', 'count', ...)
  local epoch, serial, count = tonumber(s[3] or 0), tonumber(s[4] or 0), tonumber(s[5] or -1)
  local seen_epoch = tonumber(ARGV[3])
  local open = s[1] == identity and not s[2]
    and (epoch > seen_epoch or (epoch == seen_epoch and serial >= tonumber(ARGV[4])))
    and redis.call('HLEN', HOLDERS) == count
    and redis.call('EXISTS', LEDGER) == 1
  return open, epoch, serial, count, unpack(s, 6)
end

-- Returns the first serial and the time of the oldest ledger entry, or 0 and 0.
local function oldest()
  local entry = redis.call('XRANGE', LEDGER, '-', '+', 'COUNT', 1)[1]
  if not entry then return 0, 0 end
  return tonumber(string.match(entry[1], '%d+$')), tonumber(entry[2][2])
end

-- Returns whether the recovery with this token still owns the gate.
local function owns(token)
  local s = redis.call('HMGET', STATE, 'identity', 'token')
  return s[1] == identity and s[2] == token
end

