#!lua flags=allow-oom
-- Adds one process's batch of counts, once. A full Redis takes it too: that is when the figures
-- are wanted, and their size is bounded.
--
-- KEYS  the process's last batch, totals, a slot for each span, then a sorted set for each tally
-- ARGV  the batch's number, then JSON: totals and charted (field -> increase, as text), slots
--       (seconds to keep each), boards (for each tally, board -> increase), boards_kept,
--       boards_seconds

local call, batch = redis.call, cjson.decode(ARGV[2])
if tonumber(call('GET', KEYS[1]) or 0) >= tonumber(ARGV[1]) then return end
call('SET', KEYS[1], ARGV[1], 'EX', 3600)

-- After a restart or a failover the totals may be older and lower. Prometheus would read that as a
-- reset followed by a huge increase, so the totals are really reset to zero.
local run = call('INFO', 'server'):match('run_id:(%w+)')
if call('HGET', KEYS[2], 'run') ~= run then
  call('DEL', KEYS[2])
  call('HSET', KEYS[2], 'run', run)
end

local function add(key, increases)
  for field, increase in pairs(increases) do call('HINCRBYFLOAT', key, field, increase) end
end

add(KEYS[2], batch.totals)
for i, seconds in ipairs(batch.slots) do
  add(KEYS[2 + i], batch.charted)
  call('EXPIRE', KEYS[2 + i], seconds)
end
for i, counts in ipairs(batch.boards) do
  local key = KEYS[2 + #batch.slots + i]
  for board, count in pairs(counts) do call('ZINCRBY', key, count, board) end
  call('ZREMRANGEBYRANK', key, 0, -1 - batch.boards_kept)
  call('EXPIRE', key, batch.boards_seconds)
end
