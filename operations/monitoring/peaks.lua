#!lua flags=allow-oom
-- Keeps the highest value that each sampled figure has had in a slot.
--
-- KEYS  a slot for each span
-- ARGV  JSON: field -> number, as text; then the seconds to keep each slot

for i, key in ipairs(KEYS) do
  for field, number in pairs(cjson.decode(ARGV[1])) do
    if tonumber(number) > tonumber(redis.call('HGET', key, field) or -1) then
      redis.call('HSET', key, field, number)
    end
  end
  redis.call('EXPIRE', key, ARGV[1 + i])
end
