#!lua flags=no-writes
-- Checks a stretch of an index's ties against its members. Each must be the tie of the next member.
--
-- KEYS  members, ties
-- ARGV  the length of a tie, the tie to start after (empty for the start), how many to look at
-- Out   {how many are wrong or follow a gap, the last one looked at or nothing at the end}

local call, length, last, wrong = redis.call, tonumber(ARGV[1]), ARGV[2], 0

local function tie_after(tie)
  local bound = tie == '' and '-' or '(' .. tie .. '\255'
  local member = call('ZRANGEBYLEX', KEYS[1], bound, '+', 'LIMIT', '0', '1')[1]
  return member and member:sub(1, length)
end

local ties = call('ZRANGEBYLEX', KEYS[2], last == '' and '-' or '(' .. last, '+', 'LIMIT', '0', ARGV[3])
for _, tie in ipairs(ties) do
  if tie_after(last) ~= tie or call('ZSCORE', KEYS[2], tie) ~= '0' then wrong = wrong + 1 end
  last = tie
end
if #ties == tonumber(ARGV[3]) then return { wrong, last } end
return { tie_after(last) and wrong + 1 or wrong }
