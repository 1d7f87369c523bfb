#!lua flags=allow-oom
-- Sums the gauges of the processes that have reported lately, and forgets the others.
--
-- KEYS  gauges
-- ARGV  nothing; or a process, its gauges (JSON: field -> number) and for how many seconds they hold
-- Out   JSON: field -> sum

local call, now, sums = redis.call, tonumber(redis.call('TIME')[1]), {}
if ARGV[1] then
  call('HSET', KEYS[1], ARGV[1], cjson.encode({ now + ARGV[3], ARGV[2] }))
end
local reports = call('HGETALL', KEYS[1])
for i = 1, #reports, 2 do
  local holds_until, gauges = unpack(cjson.decode(reports[i + 1]))
  if holds_until < now then
    call('HDEL', KEYS[1], reports[i])
  else
    for field, number in pairs(cjson.decode(gauges)) do sums[field] = (sums[field] or 0) + number end
  end
end
return cjson.encode(sums)
