-- Returns how far the store is known to have got, and then raises that to the given
-- numbers. STATE is the deployment's own hash here, and no coupon's.
local mark = read_state()
if args.ticks > (mark.ticks or 0) then redis.call('HSET', STATE, 'ticks', args.ticks) end
if args.restores > (mark.restores or 0) then redis.call('HSET', STATE, 'restores', args.restores) end
return reply{ticks = mark.ticks, restores = mark.restores}
