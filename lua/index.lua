-- The index of pending wins, by which a wallet finds them without asking every coupon.
-- It goes before every script, after the prelude.
--
-- PENDING maps a user to a reference, "(coupon_id/entry)", for each ledger entry that has
-- the user. One whose entry was lost may stay behind, which costs that user's wallet a look-up.

-- The home starts with the identity and ends in a random token. It is kept in PENDING,
-- so it is lost with that key, and it is void under another identity. While it is there,
-- PENDING has every pending win of the gates that were loaded since the home was made.
local HOME = '' -- no user has this ID

local function read_home()
  local home = redis.call('HGET', PENDING, HOME)
  return home and string.sub(home, 1, #IDENTITY) == IDENTITY and home
end

-- Changes are gathered, so that all the calls of an EVALSHA share one read and one write.
-- They are calls of one script, and so change references in the same way.
local index = {users = {}, references = {}, size = 0, backlogged = {}}

local function with_reference(value, reference)
  return value and value .. reference or reference
end

local function without_reference(value, reference)
  if not value or value == reference then return false end
  local from, to = string.find(value, reference, 1, true)
  return from and string.sub(value, 1, from - 1) .. string.sub(value, to + 1) or value
end

-- Has change applied to the users from list[first] to list[last], for a ledger entry.
local function change_index(change, entry, list, first, last)
  local users, references, size = index.users, index.references, index.size
  local reference = '(' .. args.coupon_id .. '/' .. entry .. ')'
  for i = first, last do
    size = size + 1
    users[size], references[size] = list[i], reference
  end
  index.size, index.change = size, change
end

-- Has a coupon added to BACKLOGGED, or removed from it, by the given command.
local function change_backlogged(command)
  index.backlogged[#index.backlogged + 1], index.command = args.coupon_id, command
end

local function save_index()
  if index.command then redis.call(index.command, BACKLOGGED, unpack(index.backlogged)) end
  if index.size == 0 then return end
  local users, references, change = index.users, index.references, index.change
  local stored, values = redis.call('HMGET', PENDING, unpack(users)), {}
  for i = 1, #users do
    local value = values[users[i]]
    if value == nil then value = stored[i] end
    values[users[i]] = change(value, references[i])
  end

  local set, set_size, deleted, deleted_size = {}, 0, {}, 0
  for user, value in pairs(values) do
    if value then
      set[set_size + 1], set[set_size + 2], set_size = user, value, set_size + 2
    else
      deleted[deleted_size + 1], deleted_size = user, deleted_size + 1
    end
  end
  if set_size > 0 then redis.call('HSET', PENDING, unpack(set)) end
  if deleted_size > 0 then redis.call('HDEL', PENDING, unpack(deleted)) end
end

