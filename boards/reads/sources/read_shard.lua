#!lua flags=no-writes
-- Answers from one shard as it is now, and tells how it has changed since a given version.
-- The caller undoes those changes, since Lua compares strings by locale and not as bytes.
--
-- KEYS  meta, members, undo log, then the bucket of each player named in ARGV
-- ARGV  a version, or empty for the shard's own; then one of:
--         'members', player IDs       each one's member, or empty
--         'before', bounds            how many members are before each
--         'beside', bound, back, on   that number, and so many members on each side, or more
--         'onward', bound, offsets    the members so far past the bound, where there are any
-- Out   {version, count, changes, answer}; `changes` are pairs of a member before and after
--       nil if the shard is missing, damaged or behind, or no longer remembers that version

local call, members = redis.call, KEYS[2]
local version, count, dirty = unpack(call('HMGET', KEYS[1], 'version', 'count', 'dirty'))
count = tonumber(count)
if not version or dirty or call('ZCARD', members) ~= count then return nil end

local changes = {}
if ARGV[1] ~= '' and ARGV[1] ~= version then
  local records = call('XRANGE', KEYS[3], ARGV[1] .. '-1', '+')
  if not records[1] or records[1][2][2] ~= ARGV[1] then return nil end
  for _, record in ipairs(records) do
    local fields = record[2]
    for i = 3, #fields do changes[#changes + 1] = fields[i] end
  end
end

--include positions.lua

local function before(bound) return call('ZLEXCOUNT', members, '-', '(' .. bound) end

local function member_of(bucket, player)
  local position = position_of(bucket, player)
  if not position then return nil end
  return checked(call('ZRANGEBYLEX', members, '[' .. position, '+', 'LIMIT', '0', '1')[1], position)
end

local query, answer = ARGV[2], {}

if query == 'members' then
  for i = 4, #KEYS do answer[i - 3] = member_of(KEYS[i], ARGV[i - 1]) or '' end
  if damaged then return nil end
elseif query == 'before' then
  for i = 3, #ARGV do answer[i - 2] = before(ARGV[i]) end
elseif query == 'beside' then
  -- Each change may have put in a member that the caller will take out.
  local ahead, spare = before(ARGV[3]), #changes / 2
  local first, stop = math.max(ahead - ARGV[4] - spare, 0), ahead + ARGV[5] + spare
  answer = { ahead, first < stop and call('ZRANGE', members, first, stop - 1) or {} }
else
  local ahead = before(ARGV[3])
  for i = 4, #ARGV do
    answer[#answer + 1] = call('ZRANGE', members, ahead + ARGV[i], ahead + ARGV[i])[1]
  end
end

return { version, count, changes, answer }
