-- Adds or replaces holders of a gate that is locked for a change. The counters move in
-- the same step, so that a changer who dies leaves nothing that looks like a loss.
local state = read_state()
if not holds_lock(state, args.token) then return reply{held = false} end

local added = redis.call('HSET', HOLDERS, unpack(args.holders))
redis.call('HSET', STATE, 'count', state.count + added, 'serial', math.max(state.serial, args.serial))
return reply{held = true}
