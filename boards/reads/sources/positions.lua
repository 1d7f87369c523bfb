-- Part of the scripts that read an index. They define `call` first.

local damaged = false

-- A player's position, or nil if they have none. Sets `damaged` if that cannot be told.
local function position_of(bucket, player)
  local key = call('HGET', bucket, player)
  if key then return key .. player .. '\0' end
  damaged = damaged or call('HEXISTS', bucket, '') == 0
  return nil
end

-- The member that the set holds where this position sorts, if it is the one at that position.
local function checked(member, position)
  if member and member:find(position, 1, true) == 1 then return member end
  damaged = true
  return nil
end
