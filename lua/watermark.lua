-- Returns how far the store is known to have got, and then raises that to the given
-- numbers. STATE is the deployment's own hash here, and no coupon's.
local mark = read_state()
local ticks = mark.ticks or 0

-- A count that was copied here and is gone shows that Redis has lost writes. That is
-- remembered for as long as the identity lasts, since the next tick hides it.
local rewound = mark.identity == IDENTITY
if ticks < args.copied and not rewound then
  redis.call('HSET', STATE, 'identity', IDENTITY)
  rewound = true
end
if args.ticks > ticks then redis.call('HSET', STATE, 'ticks', args.ticks) end
if args.restores > (mark.restores or 0) then redis.call('HSET', STATE, 'restores', args.restores) end
return reply{identity = IDENTITY, ticks = ticks, restores = mark.restores, rewound = rewound}
