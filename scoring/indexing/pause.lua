#!lua flags=allow-oom
-- Begins a pause, even in a Redis that is full, which is one reason for a pause.
--
-- KEYS  the pause
-- ARGV  milliseconds, then NX to keep a pause that is under way
-- Out   as SET

return redis.call('SET', KEYS[1], '', 'PX', unpack(ARGV))
