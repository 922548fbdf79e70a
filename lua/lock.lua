-- Locks a gate that has failed its checks, for a recovery. It leaves alone a gate
-- that is open, or whose lock someone else holds.
local state, now = read_state(), clock()
if is_open(state) or is_locked(state, now) then return reply{held = false} end

redis.call('HSET', STATE, 'identity', args.identity, 'token', args.token, 'token_until', now + args.lease_ms, 'wait_until', 0)

-- The gate will be loaded into the present home, which is made if there is none.
local home = args.identity .. '/' .. args.token
for _, member in ipairs(redis.call('SMEMBERS', BACKLOGGED)) do
  if is_home(member) then
    home = member
  elseif not tonumber(member) then
    redis.call('SREM', BACKLOGGED, member)
  end
end
redis.call('SADD', BACKLOGGED, home)
return reply{held = true, home = home}
