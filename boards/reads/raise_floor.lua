#!lua flags=allow-oom
-- Notes that a reader was given this version from PostgreSQL.
--
-- KEYS  meta
-- ARGV  version

local floor = redis.call('HGET', KEYS[1], 'floor')
if not floor or tonumber(floor) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'floor', ARGV[1])
end
-- A floor alone has no index whose removal would take it along.
if redis.call('HEXISTS', KEYS[1], 'layout') == 0 then redis.call('EXPIRE', KEYS[1], 3600) end
