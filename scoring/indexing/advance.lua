#!lua
-- Applies one outbox record, if the index is at exactly the version before it.
-- The line above makes Redis refuse the whole script when its memory is full.
--
-- KEYS  meta, members, the bucket of each player named in ARGV, then a shard's undo log, or the ties
--       for dense ranks, or the log of an index that keeps one
-- ARGV  layout, previous, version, player count (empty for a shard), key length, then pairs of
--       player ID and member; an empty member removes the player
-- Out   {'at', version, count} as they are now, whether or not the record applied
--       {'layout', layout} if the index has a different layout
--       {'lost'} if the index is missing or damaged

local UNDO_RECORDS, UNDO_SECONDS = 64, 10
local LOG_RECORDS, LOG_SECONDS = 32, 10

local call, meta, members = redis.call, KEYS[1], KEYS[2]
local layout, version, count, dirty, tie_count =
  unpack(call('HMGET', meta, 'layout', 'version', 'count', 'dirty', 'ties'))
if not layout or not count or dirty then return { 'lost' } end
if layout ~= ARGV[1] then return { 'layout', layout } end
if version ~= ARGV[2] then return { 'at', version, count } end

-- Redis does not roll back a failed script, so the flag stays set unless the script finishes.
call('HSET', meta, 'dirty', '1')

local key_length, added = tonumber(ARGV[5]), {}
local tie_length = key_length - 8 -- A sort key ends with the time.
-- A shard logs the version that it is leaving, then each player's member before and after.
local undo = ARGV[4] == '' and { 'previous', version }
local ties, left = layout:sub(-1) == 'd' and KEYS[#KEYS], {}
if ties and call('ZCARD', ties) ~= tonumber(tie_count) then return { 'lost' } end
local last_bucket = (#ARGV - 1) / 2
local log, taken_out, put_in = not (undo or ties) and KEYS[last_bucket + 1], {}, {}
for i = 3, last_bucket do
  local bucket, player, member = KEYS[i], ARGV[2 * i], ARGV[2 * i + 1]
  local found = call('HMGET', bucket, '', player)
  if not found[1] then return { 'lost' } end
  local old
  if found[2] then
    -- Find the old member by its sort key and player ID, since the rest of it is not known here.
    local start = found[2] .. player
    local low, high = '[' .. start .. '\0', '(' .. start .. '\1'
    old = undo and call('ZRANGEBYLEX', members, low, high)[1]
    if call('ZREMRANGEBYLEX', members, low, high) ~= 1 then return { 'lost' } end
    if log then taken_out[#taken_out + 1] = start .. '\0' end
    if ties then left[found[2]:sub(1, tie_length)] = true end
  end
  if undo then
    undo[#undo + 1] = old or ''
    undo[#undo + 1] = member
    count = count + (member == '' and 0 or 1) - (old and 1 or 0)
  end
  if member == '' then
    call('HDEL', bucket, player)
    -- The player may have been erased, so the log must not name them. Its readers start afresh.
    if log then call('UNLINK', log) end
    log = nil
  else
    local key = member:sub(1, key_length)
    call('HSET', bucket, player, key)
    if log then put_in[#put_in + 1] = key .. player .. '\0' end
    added[#added + 1] = '0'
    added[#added + 1] = member
  end
end
if #added > 0 then call('ZADD', members, unpack(added)) end
if ties then
  for i = 2, #added, 2 do added[i] = added[i]:sub(1, tie_length) end
  if #added > 0 then call('ZADD', ties, unpack(added)) end
  for tie in pairs(left) do
    if call('ZLEXCOUNT', members, '[' .. tie, '(' .. tie .. '\255') == 0 then
      if call('ZREM', ties, tie) ~= 1 then return { 'lost' } end
    end
  end
  call('HSET', meta, 'ties', call('ZCARD', ties))
end
if log then
  call('LPUSH', log, table.concat(put_in), table.concat(taken_out), version, ARGV[3])
  call('LTRIM', log, 0, 4 * LOG_RECORDS - 1)
  call('EXPIRE', log, LOG_SECONDS)
end
if undo then
  call('XADD', KEYS[#KEYS], 'MAXLEN', UNDO_RECORDS, ARGV[3], unpack(undo))
  call('EXPIRE', KEYS[#KEYS], UNDO_SECONDS)
else
  count = ARGV[4]
end
if call('ZCARD', members) ~= tonumber(count) then return { 'lost' } end

call('HSET', meta, 'version', ARGV[3], 'count', count)
call('HDEL', meta, 'dirty')
return { 'at', ARGV[3], count }
