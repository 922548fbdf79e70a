-- Describes the gate, and corrects whether the coupon is listed as backlogged.
local state, now = read_state(), clock()
local oldest_serial, oldest_at = oldest_entry()

local has_backlog = oldest_serial > 0
local is_listed = redis.call('SISMEMBER', BACKLOGGED, args.coupon_id) == 1
if has_backlog ~= is_listed then
  -- With pcall, a Redis that refuses writes can still be inspected.
  redis.pcall(has_backlog and 'SADD' or 'SREM', BACKLOGGED, args.coupon_id)
end

return reply{
  open = is_open(state), changing = is_changing(state, now), now = now,
  epoch = state.epoch, serial = state.serial, version = state.version, total = state.total,
  count = state.count or -1, holders = redis.call('HLEN', HOLDERS),
  has_ledger = redis.call('EXISTS', LEDGER) == 1, backlog = state.backlog,
  oldest_serial = oldest_serial, oldest_at = oldest_at,
}
