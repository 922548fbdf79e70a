-- Looks up some users among the holders. The value of one who is not there is ''.
local values = redis.call('HMGET', HOLDERS, unpack(args.users))
for i = 1, #args.users do values[i] = values[i] or '' end
return reply{values = values}
