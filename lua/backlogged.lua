-- Lists the backlogged coupons of one hash tag.
return reply{coupons = redis.call('SMEMBERS', BACKLOGGED)}
