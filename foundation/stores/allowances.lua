#!lua
-- Adds what one process has spent to what all of them have.
-- KEYS: for each caller, the time in microseconds until which their rate has been spent.
-- ARGV: for each caller, how long ago the spending began and how much it was, in microseconds.
-- Returns how far ahead of now each of those times is.
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local ahead = {}
for i, key in ipairs(KEYS) do
  local spent_until = math.max(tonumber(redis.call('GET', key)) or 0, now - ARGV[2 * i - 1])
  spent_until = spent_until + ARGV[2 * i]
  -- The key outlives its time by a second, for the reports of other processes that are on their way.
  local expires_at = math.ceil(spent_until / 1000) + 1000
  redis.call('SET', key, string.format('%d', spent_until), 'PXAT', string.format('%d', expires_at))
  ahead[i] = spent_until - now
end
return ahead
