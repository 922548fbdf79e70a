-- Describes the gate, and puts its place in the backlogged set right.
--
-- Reply  {open, now, epoch, serial, count, holders, has_ledger, backlog,
--         oldest_serial, oldest_at, version, total, lowered_at}
local open, epoch, serial, count, backlog, version, total, lowered_at = verify('backlog', 'version', 'total', 'lowered_at')
local oldest_serial, oldest_at = oldest()

-- With pcall, a Redis that refuses writes can still be inspected.
if (oldest_serial > 0) ~= (redis.call('SISMEMBER', BACKLOGGED, coupon_id) == 1) then
  redis.pcall(oldest_serial > 0 and 'SADD' or 'SREM', BACKLOGGED, coupon_id)
end

return {open and 1 or 0, clock(), epoch, serial, count, redis.call('HLEN', HOLDERS), redis.call('EXISTS', LEDGER),
  tonumber(backlog or 0), oldest_serial, oldest_at, tonumber(version or 0), tonumber(total or 0), tonumber(lowered_at or 0)}
