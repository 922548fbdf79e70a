-- Looks up one user, also in a closed gate.
local state = read_state()
local open = is_open(state)
local held = redis.call('HGET', HOLDERS, args.user)

-- Redis loses a key whole or not at all. So in the home that they were loaded into, the
-- holders lack nobody, except while they are reloaded; and by then all have rows.
local has_holders = state.count == 0 or redis.call('EXISTS', HOLDERS) == 1
return reply{
  open = open, changing = is_changing(state, clock()), complete = open or (has_holders and has_home(args.home)),
  held = held, epoch = state.epoch, pending_from = held and oldest_entry(),
}
