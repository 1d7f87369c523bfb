#!lua flags=allow-oom
-- Begins to remove a layout, unless it is live. No switch to it can succeed afterwards.
--
-- KEYS  meta, the layout's meta
-- ARGV  layout
-- Out   1 if the layout's other keys may now be removed, 0 if it is live

if redis.pcall('HGET', KEYS[1], 'layout') == ARGV[1] then return 0 end
redis.call('UNLINK', KEYS[2])
return 1
