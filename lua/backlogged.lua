-- Lists the backlogged coupons of one hash tag, and its home if it has one.
local coupons, home = {}, ''
for _, member in ipairs(redis.call('SMEMBERS', BACKLOGGED)) do
  if tonumber(member) then
    coupons[#coupons + 1] = member
  elseif is_home(member) then
    home = member
  end
end
return reply{home = home, coupons = coupons}
