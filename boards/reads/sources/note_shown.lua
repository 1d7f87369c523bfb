#!lua flags=allow-oom
-- Keeps the highest version of a board that any process of a following region has shown.
--
-- KEYS  the key that holds the highest version
-- ARGV  a version about to be shown, seconds to keep it (0 only asks)
-- Out   the highest version shown, counting the one in ARGV

local shown = redis.call('GET', KEYS[1])
if shown and tonumber(shown) >= tonumber(ARGV[1]) then return shown end
if ARGV[2] ~= '0' then redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2]) end
return ARGV[1]
