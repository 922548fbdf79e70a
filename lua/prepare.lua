-- The gate's first half of an edit. It checks that the gate is where the store is,
-- and lowers the total, which must happen here before it does in the store.
--
-- ARGV   epoch, version   that the store has
--        total            that the edit wants
-- Reply  {refusal or "", count}
local wanted = tonumber(ARGV[7])

local open, epoch, _, count, version, total = verify('version', 'total')
if not open then return {'RECOVERING', count} end
if epoch ~= tonumber(ARGV[5]) or version ~= ARGV[6] then return {'VERSION_MISMATCH', count} end
if wanted < count then return {'TOTAL_BELOW_ISSUED', count} end

if wanted < tonumber(total) then redis.call('HSET', STATE, 'total', wanted, 'lowered_at', clock()) end
return {'', count}
