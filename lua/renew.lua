-- Sets when a lock's lease ends.
if not holds_lock(read_state(), args.token) then return reply{held = false} end

redis.call('HSET', STATE, 'token_until', clock() + args.lease_ms)
return reply{held = true}
