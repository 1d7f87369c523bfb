#!lua flags=allow-oom
-- Makes a finished layout the live one, unless that would take a sound index back in time.
--
-- KEYS  meta, the new layout's meta, its members
-- ARGV  the version that it must be at, the version to serve it as, run ID
-- Out   1 if switched, else 0

local call = redis.call
local built, count, dirty = unpack(call('HMGET', KEYS[2], 'version', 'count', 'dirty'))
if built ~= ARGV[1] or dirty or call('ZCARD', KEYS[3]) ~= tonumber(count) then return 0 end
for _, seen in ipairs(call('HMGET', KEYS[1], 'version', 'floor')) do
  if seen and tonumber(seen) > tonumber(ARGV[2]) then return 0 end
end
call('HSET', KEYS[2], 'version', ARGV[2], 'run', ARGV[3])
call('RENAME', KEYS[2], KEYS[1])
return 1
