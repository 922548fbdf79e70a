-- Reads one step of a scan of the duplicate set.
--
-- ARGV   cursor, count
-- Reply  {next_cursor, user, holding, user, holding, ...}
local step = redis.call('HSCAN', HOLDERS, ARGV[5], 'COUNT', ARGV[6])
table.insert(step[2], 1, step[1])
return step[2]
