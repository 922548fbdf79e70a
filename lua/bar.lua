-- Lets only the instances that have seen a revision make winners.
local state = read_state()
if is_open(state) and state.min_revision < args.revision then
  redis.call('HSET', STATE, 'min_revision', args.revision)
end
return reply{}
