-- Removes every holder from a locked gate. The count goes too, so that the gate
-- cannot pass its checks until it is opened.
if not holds_lock(read_state(), args.token) then return reply{held = false} end

redis.call('HDEL', STATE, 'count')
redis.call('UNLINK', HOLDERS)
return reply{held = true}
