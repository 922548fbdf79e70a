-- Ends a recovery: opens the gate in a new epoch, provided that it has as many
-- holders as the store has rows.
if not holds_lock(read_state(), args.token) or redis.call('HLEN', HOLDERS) ~= args.count then
  return reply{held = false}
end

redis.call('UNLINK', STATE, LEDGER)
redis.call('HSET', STATE, 'identity', IDENTITY, 'epoch', args.epoch, 'serial', args.serial,
  'count', args.count, 'backlog', 0, 'holders_version', args.holders_version, 'min_revision', args.min_revision,
  unpack(args.terms))
-- The ledger starts as an empty stream, so that a missing one is known to be lost.
local placeholder = redis.call('XADD', LEDGER, '0-1', 'empty', '')
redis.call('XDEL', LEDGER, placeholder)
redis.call('SREM', BACKLOGGED, args.coupon_id)
return reply{held = true}
