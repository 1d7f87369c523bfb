#!lua
-- Applies one outbox record, if the index is at exactly the version before it.
-- The line above makes Redis refuse the whole script when its memory is full.
--
-- KEYS  meta, members, then the bucket of each player named in ARGV
-- ARGV  layout, previous, version, player count, key length, then pairs of player ID and member;
--       an empty member removes the player
-- Out   {'at', version} the index's version now, whether or not the record applied
--       {'layout', layout} if the layout is another
--       {'lost'} if the index is missing or damaged

local call, meta, members = redis.call, KEYS[1], KEYS[2]
local layout, version, dirty = unpack(call('HMGET', meta, 'layout', 'version', 'dirty'))
if not layout or dirty then return { 'lost' } end
if layout ~= ARGV[1] then return { 'layout', layout } end
if version ~= ARGV[2] then return { 'at', version } end

-- A script that fails is not rolled back, so this stays set unless the end is reached.
call('HSET', meta, 'dirty', '1')

local key_length, added = tonumber(ARGV[5]), {}
for i = 3, #KEYS do
  local bucket, player, member = KEYS[i], ARGV[2 * i], ARGV[2 * i + 1]
  local found = call('HMGET', bucket, '', player)
  if not found[1] then return { 'lost' } end
  if found[2] then
    -- By its position, since the tail is not known here.
    local start = found[2] .. player
    if call('ZREMRANGEBYLEX', members, '[' .. start .. '\0', '(' .. start .. '\1') ~= 1 then
      return { 'lost' }
    end
  end
  if member == '' then
    call('HDEL', bucket, player)
  else
    call('HSET', bucket, player, member:sub(1, key_length))
    added[#added + 1] = '0'
    added[#added + 1] = member
  end
end
if #added > 0 then call('ZADD', members, unpack(added)) end
if call('ZCARD', members) ~= tonumber(ARGV[4]) then return { 'lost' } end

call('HSET', meta, 'version', ARGV[3], 'count', ARGV[4])
call('HDEL', meta, 'dirty')
return { 'at', ARGV[3] }
