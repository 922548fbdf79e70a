-- Goes after every script, whose text has become the function `run`.

-- The top level must not set these variables itself. After an error, the embedded Redis's Lua
-- gives it copies of its own, and later calls would run with the failed call's keys.
local function turn_to(call, at, last)
  STATE, HOLDERS, LEDGER = KEYS[3 * call], KEYS[3 * call + 1], KEYS[3 * call + 2]
  args = read_args(at, last)
end

-- After the shared ones, KEYS has three for each call, and ARGV has for each call the number
-- of its arguments and then these. A call that fails replies with the text of its error,
-- and the others go on.
local replies, at = {}, 2
for call = 1, (#KEYS - 2) / 3 do
  local last = at + ARGV[at]
  turn_to(call, at, last)
  at = last + 1

  local ok, result = pcall(run)
  if not ok then result = type(result) == 'table' and result.err or tostring(result) end
  replies[call] = result
end
save_index()
return replies
