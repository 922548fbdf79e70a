-- Goes before every script.
--
-- A script is written for one call, about one coupon. It reads its arguments from `args`
-- and returns `reply{...}`. Their names are declared once, by the Go structs that call the
-- script (internal/gate), which also generate these two. Every call has these arguments:
--
--   coupon_id
--   seen_epoch, seen_serial   the furthest that the caller knows the gate to have got
--
-- Calls of one script that are ready together share one EVALSHA, in which main.lua runs
-- them in turn.
--
-- Redis does not roll a script back, so each checks first and writes last. None
-- has a #!lua line: without one, a Redis that is out of memory refuses a script at
-- its first write, and still answers the claims that write nothing.

local IDENTITY = ARGV[1]    -- of the Redis process and history that the calls reached
local BACKLOGGED = KEYS[1]  -- set: the coupons of this hash tag whose ledger is not empty
local PENDING = KEYS[2]     -- hash: the index of pending wins, which index.lua describes

-- These are set for each call.
local args
local STATE                 -- hash: the coupon's terms, counters and lock
local HOLDERS               -- hash: user -> "serial issued_at expires_at", and " revoked" if so
local LEDGER                -- stream: an entry for each call with winners, named epoch-first_serial

-- The calls of one EVALSHA happen at one moment.
local moment
local function clock()
  if not moment then
    local time = redis.call('TIME')
    moment = time[1] * 1000 + math.floor(time[2] / 1000)
  end
  return moment
end

-- Returns the state as a table, in which a missing field is false.
local function read_state()
  -- Naming the fields also spares Lua growing the table on every claim.
  local state = {
    identity = false,                       -- of the Redis under which the gate was opened or locked
    epoch = false, serial = false,          -- how far the gate has got
    count = false, backlog = false,         -- how many holders it has, and how many are in the ledger
    token = false, token_until = false,     -- who holds the lock, and when its lease ends
    wait_until = false,                     -- until when requests wait for a locked change
    min_revision = false,                   -- that an instance must have seen to make winners
    holders_version = false,                -- the store's, when the holders were last put right
    version = false,                        -- of the terms, which internal/gate/terms.go lists
  }
  local fields = redis.call('HGETALL', STATE)
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    if name == 'identity' or name == 'token' then
      state[name] = value
    else
      state[name] = value + 0
    end
  end
  return state
end

-- Returns whether the gate may decide claims: it is not locked, and nothing shows
-- that Redis has lost data since the gate was last verified against the store.
local function is_open(state)
  if state.identity ~= IDENTITY or state.token or not state.epoch or not state.serial then
    return false
  end
  local behind = state.epoch < args.seen_epoch
    or (state.epoch == args.seen_epoch and state.serial < args.seen_serial)
  return not behind
    and redis.call('HLEN', HOLDERS) == state.count
    and redis.call('EXISTS', LEDGER) == 1
end

-- Returns whether someone holds the lock. One that was taken under another identity
-- came out of a snapshot or a replica, and its holder can no longer write.
local function is_locked(state, now)
  return state.identity == IDENTITY and now < (state.token_until or 0)
end

-- Returns whether the gate is locked for a change that is worth waiting for.
local function is_changing(state, now)
  return is_locked(state, now) and now < (state.wait_until or 0)
end

-- Returns whether the lock is still this token's. A lease that has run out counts,
-- as long as nobody else has taken the lock.
local function holds_lock(state, token)
  return state.identity == IDENTITY and state.token == token
end

-- Takes on the terms of a later version. They are a list of field, value, ...
local function apply_terms(state, version, terms)
  if state.version and version > state.version then
    redis.call('HSET', STATE, unpack(terms))
  end
end

-- Returns the first serial and the time of the oldest ledger entry, or 0 and 0.
local function oldest_entry()
  local entry = redis.call('XRANGE', LEDGER, '-', '+', 'COUNT', 1)[1]
  if not entry then return 0, 0 end
  local name, fields = entry[1], entry[2]
  return tonumber(string.match(name, '%d+$')), tonumber(fields[2])
end

