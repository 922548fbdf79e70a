-- Locks a gate that has failed its checks, for a recovery. It leaves alone a gate
-- that is open, or whose lock someone else holds.
local state, now = read_state(), clock()
if is_open(state) or is_locked(state, now) then return reply{held = false} end

redis.call('HSET', STATE, 'identity', IDENTITY, 'token', args.token, 'token_until', now + args.lease_ms, 'wait_until', 0)

-- The gate will be loaded into the present home, which is made if there is none.
local home = read_home()
if not home then
  home = IDENTITY .. '/' .. args.token
  redis.call('UNLINK', PENDING)
  redis.call('HSET', PENDING, HOME, home)
end
return reply{held = true, home = home}
