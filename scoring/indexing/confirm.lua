#!lua flags=allow-oom
-- Marks an index as checked in this run of Redis, if it is still as it was when checked.
--
-- KEYS  meta
-- ARGV  layout, version, run ID

local layout, version = unpack(redis.call('HMGET', KEYS[1], 'layout', 'version'))
if layout == ARGV[1] and version == ARGV[2] then redis.call('HSET', KEYS[1], 'run', ARGV[3]) end
