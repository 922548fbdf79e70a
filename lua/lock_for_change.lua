-- Locks an open gate for a change, provided that it is at the store's epoch and
-- version. Until wait_until, requests wait for the change and are not refused.
local state, now = read_state(), clock()
if not is_open(state) or state.epoch ~= args.epoch or state.version ~= args.version then
  return reply{held = false}
end

redis.call('HSET', STATE, 'token', args.token, 'token_until', now + args.lease_ms, 'wait_until', now + args.wait_ms)
return reply{held = true, holders = state.count}
