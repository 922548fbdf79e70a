-- Reads one step of a scan of the holders.
local step = redis.call('HSCAN', HOLDERS, args.cursor, 'COUNT', args.count)
return reply{cursor = step[1], holders = step[2]}
