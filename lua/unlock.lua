-- Ends a locked change. The gate goes on where it stopped, with the given terms if
-- they are newer than its own, and the given version of its holders unless that is 0.
local state = read_state()
if not holds_lock(state, args.token) then return reply{held = false} end

apply_terms(state, args.version, args.terms)
if args.holders_version > 0 then redis.call('HSET', STATE, 'holders_version', args.holders_version) end
redis.call('HDEL', STATE, 'token', 'token_until', 'wait_until')
return reply{held = true}
