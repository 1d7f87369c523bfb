#!lua flags=allow-oom
-- Notes that a reader was given this version from the standings. The field `floor` holds it.
--
-- KEYS  meta
-- ARGV  version, the start of PostgreSQL's run
-- Out   the highest version that a reader may have been given before

local version, min_version, run = unpack(redis.call('HMGET', KEYS[1], 'version', 'floor', 'run'))
-- Redis's run ID is 40 characters. Other readers may not have heard yet that this run is over.
if run and (tonumber(run:sub(41)) or 0) < tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], 'run', '')
end
local seen = tonumber(version or 0) > tonumber(min_version or 0) and version or min_version or '0'
if tonumber(seen) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'floor', ARGV[1])
  -- With no index, nothing else would ever remove this key.
  if not version then redis.call('EXPIRE', KEYS[1], 3600) end
end
return seen
