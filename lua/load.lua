-- Adds holders to a locked gate.
if not holds_lock(read_state(), args.token) then return reply{held = false} end

redis.call('HSET', HOLDERS, unpack(args.holders))
return reply{held = true}
