-- Finds which of some users have pending wins in one hash tag, whatever the coupon.
local users, found = args.users, {}
local any = redis.call('HLEN', PENDING) > 1
if any and #users > 0 then
  for i, references in ipairs(redis.call('HMGET', PENDING, unpack(users))) do
    if references then
      found[#found + 1] = users[i]
      found[#found + 1] = references
    end
  end
end
return reply{home = read_home(), any = any, found = found}
