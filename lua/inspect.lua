-- Describes the gate, and corrects whether the coupon is listed as backlogged. A closed
-- gate stays listed, since it may have lost its backlog.
local state, now = read_state(), clock()
local open = is_open(state)
local oldest_serial, oldest_at = oldest_entry()

-- With pcall, a Redis that refuses writes can still be inspected.
local is_listed = redis.call('SISMEMBER', BACKLOGGED, args.coupon_id) == 1
if oldest_serial > 0 and not is_listed then
  redis.pcall('SADD', BACKLOGGED, args.coupon_id)
elseif oldest_serial == 0 and is_listed and open then
  redis.pcall('SREM', BACKLOGGED, args.coupon_id)
end

return reply{
  open = open, changing = is_changing(state, now), at_home = read_home() == args.home, now = now,
  epoch = state.epoch, highest_epoch = math.max(state.epoch or 0, args.seen_epoch), serial = state.serial,
  version = state.version, total = state.total, address = state.address,
  count = state.count or -1, holders = redis.call('HLEN', HOLDERS), holders_version = state.holders_version,
  has_ledger = redis.call('EXISTS', LEDGER) == 1, backlog = state.backlog,
  oldest_serial = oldest_serial, oldest_at = oldest_at,
  min_revision = state.min_revision, saved_serial = state.saved_serial or -1,
}
