-- The gate's last half of an edit: takes on terms that the store has committed,
-- unless it has later ones. A closed gate gets its terms when it opens.
--
-- ARGV   version, then the terms as field, value, ...
-- Reply  1, or 0 if the gate is closed
local open, _, _, _, version = verify('version')
if not open then return 0 end
if tonumber(ARGV[5]) > tonumber(version) then
  redis.call('HSET', STATE, unpack(ARGV, 6))
  redis.call('HDEL', STATE, 'lowered_at')
end
return 1
