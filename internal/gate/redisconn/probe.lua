-- Tries each command that the gate uses, and leaves nothing behind. Returns those
-- that failed, as name, error, name, error, ...
--
-- Each of them, and each form in which the gate uses it, must exist in Redis 6.0.
local KEY, failures = KEYS[1], {}

local function try(name, ...)
  local result = redis.pcall(name, ...)
  if type(result) == 'table' and result.err then
    table.insert(failures, name)
    table.insert(failures, result.err)
  end
end

-- Without it, what follows could not be cleaned up.
try('UNLINK', KEY)
if #failures > 0 then return failures end
try('TIME')
try('SET', KEY, '', 'PX', 60000)
try('EXISTS', KEY)
try('UNLINK', KEY)

try('HSET', KEY, 'field', 1)
try('HINCRBY', KEY, 'field', 1)
try('HGET', KEY, 'field')
try('HMGET', KEY, 'field')
try('HGETALL', KEY)
try('HLEN', KEY)
try('HSCAN', KEY, 0, 'COUNT', 1)
try('EXPIRE', KEY, 60)
try('HDEL', KEY, 'field')
try('UNLINK', KEY)

try('SADD', KEY, 'member')
try('SISMEMBER', KEY, 'member')
try('SMEMBERS', KEY)
try('SREM', KEY, 'member')
try('UNLINK', KEY)

try('XADD', KEY, '1-1', 'field', 1)
try('XRANGE', KEY, '-', '+', 'COUNT', 1)
try('XDEL', KEY, '1-1')
try('UNLINK', KEY)
return failures
