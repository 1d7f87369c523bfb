#!lua flags=no-writes
-- Says whether an index's set of ties has the size that its last write left it with.
--
-- KEYS  meta, ties
-- ARGV  layout
-- Out   0 if the size differs; 1 if it matches, or if the layout has been replaced meanwhile

local layout, written = unpack(redis.call('HMGET', KEYS[1], 'layout', 'ties'))
return (layout ~= ARGV[1] or redis.pcall('ZCARD', KEYS[2]) == tonumber(written)) and 1 or 0
