#!lua flags=no-writes
-- Cuts members from one version of an index, or says why the index cannot be used.
--
-- KEYS  meta, members, the bucket of each player named in ARGV and, for dense ranks, the ties
-- ARGV  layout, the length of a tie (empty for ordinal ranks), then one of:
--         'version'
--         'place' or 'rank', that number, limit
--         'after' or 'before', position, limit
--         'around', player ID, radius
--         'players', key length, then for each their ID or a member that they once had
--         'for', a bound at which a newcomer would stand
--         'spread', how many percentiles, those, then bounds
-- Out   {version, count, run, first place, members, first rank}, with no rank if it is ordinal;
--         for 'players' and 'for', lists of places and of ranks instead
--         for 'spread', the place after each bound, the member at each percentile, and no ranks
--       {version, count, run} for 'version'
--       {layout} if the layout is another
--       nil if the index is missing, damaged or older than readers have seen

local call, members = redis.call, KEYS[2]
local layout, version, count, run, dirty, floor, tie_count =
  unpack(call('HMGET', KEYS[1], 'layout', 'version', 'count', 'run', 'dirty', 'floor', 'ties'))
if not layout or dirty or (floor and tonumber(version) < tonumber(floor)) then return nil end
if layout ~= ARGV[1] then return { layout } end
count = tonumber(count)
if call('ZCARD', members) ~= count then return nil end

local tie_length, ties = tonumber(ARGV[2]), layout:sub(-1) == 'd' and KEYS[#KEYS]
if ties and call('ZCARD', ties) ~= tonumber(tie_count) then return nil end

--include member_of.lua

local function before(set, bound) return call('ZLEXCOUNT', set, '-', '(' .. bound) end

-- A competition rank counts the members ahead of its tie, and a dense one the other ties.
local function shared_rank(member) return before(ties or members, member:sub(1, tie_length)) + 1 end

local function locate(bucket, player)
  local member = member_of(bucket, player)
  return member and call('ZRANK', members, member) + 1, member
end

local function reply(first, found)
  local rank = tie_length and found[1] and (first == 1 and 1 or shared_rank(found[1]))
  return { version, count, run, first, found, rank or false }
end

local function window(first, last)
  if first < 1 then first = 1 end
  return reply(first, last < first and {} or call('ZRANGE', members, first - 1, last - 1))
end

local ask = ARGV[3]

if ask == 'version' then return { version, count, run } end

if ask == 'around' then
  local place, member = locate(KEYS[3], ARGV[4])
  if damaged then return nil end
  if not place then return window(1, 0) end
  local radius = tonumber(ARGV[5])
  if radius == 0 then return reply(place, { member }) end
  return window(place - radius, place + radius)
end

if ask == 'players' then
  local places, found, ranks, n, id_start = {}, {}, {}, 0, tonumber(ARGV[4]) + 1
  for i = 5, #ARGV do
    local member = ARGV[i]
    local id_end = member:find('\0', id_start, true)
    local place = id_end and call('ZRANK', members, member)
    if place then
      place = place + 1
    else
      place, member = locate(KEYS[i - 2], id_end and member:sub(id_start, id_end - 1) or member)
    end
    if place then
      n = n + 1
      places[n], found[n], ranks[n] = place, member, tie_length and shared_rank(member)
    end
  end
  if damaged then return nil end
  return { version, count, run, places, found, ranks }
end

if ask == 'for' then
  local ranks = { tie_length and shared_rank(ARGV[4]) }
  return { version, count, run, { before(members, ARGV[4]) + 1 }, {}, ranks }
end

if ask == 'spread' then
  local places, found, last = {}, {}, 4 + ARGV[4]
  for i = 5, last do
    local at = math.max(math.ceil(ARGV[i] * count / 100) - 1, 0)
    found[i - 4] = call('ZRANGE', members, at, at)[1]
  end
  for i = last + 1, #ARGV do places[i - last] = before(members, ARGV[i]) + 1 end
  return { version, count, run, places, found, {} }
end

local limit = tonumber(ARGV[5])

if ask == 'place' or ask == 'rank' then
  local first = tonumber(ARGV[4])
  if ask == 'rank' and tie_length and first > 1 then
    -- Either set has, just ahead, something of the last tie that is ranked better.
    local last = call('ZRANGE', ties or members, first - 2, first - 2)[1]
    first = (last and before(members, last:sub(1, tie_length) .. '\255') or count) + 1
  end
  return window(first, first + limit - 1)
end

if ask == 'after' then
  -- No tail begins with this byte, so the bound lies just past the entry at that position.
  local passed = before(members, ARGV[4] .. '\255')
  return window(passed + 1, passed + limit)
end

local ahead = before(members, ARGV[4])
return window(ahead - limit + 1, ahead)
