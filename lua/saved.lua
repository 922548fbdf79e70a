-- Notes, for the next recovery if this one does not finish, that the store has every win
-- of the locked gate. What is missing from the gate after this is then no sign of a loss.
if not holds_lock(read_state(), args.token) then return reply{held = false} end

redis.call('HSET', STATE, 'saved_serial', args.serial)
return reply{held = true}
