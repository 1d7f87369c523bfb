-- Part of the scripts that read an index. They define `call` and `members` first.

local damaged = false

-- A player's member, or nil if they have none. Sets `damaged` if that cannot be told.
local function member_of(bucket, player)
  local key = call('HGET', bucket, player)
  if not key then
    damaged = damaged or call('HEXISTS', bucket, '') == 0
    return nil
  end
  local position = key .. player .. '\0'
  local member = call('ZRANGEBYLEX', members, '[' .. position, '+', 'LIMIT', '0', '1')[1]
  if member and member:find(position, 1, true) == 1 then return member end
  damaged = true
  return nil
end
