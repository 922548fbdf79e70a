-- Ends a locked change. The gate goes on where it stopped, with the given terms if
-- they are newer than its own.
local state = read_state()
if not holds_lock(state, args.token) then return reply{held = false} end

apply_terms(state, args.version, args.terms)
redis.call('HDEL', STATE, 'token', 'token_until', 'wait_until')
return reply{held = true}
