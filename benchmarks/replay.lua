-- Replays prepared requests, so that the generator does the same small work for every service.
-- In:  a file of requests, each after a line that gives its length; "once" or "repeat".
-- Out: a last line of JSON with the totals.

local threads = {}
local file, once

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  file = assert(io.open(args[1], "rb"))
  once = args[2] == "once"
  ran_out = false
end

function request()
  local length = file:read("*l")
  if not length then
    if once then
      ran_out = true
      wrk.thread:stop()
    end
    file:seek("set")
    length = file:read("*l")
  end
  return file:read(tonumber(length))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"answered":%d,"seconds":%f,"p50_ms":%f,"p99_ms":%f,"refused":%d,"lost":%d,"ran_out":%s}',
    summary.requests,
    summary.duration / 1e6,
    latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3,
    errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    tostring(threads[1]:get("ran_out"))
  ))
end
