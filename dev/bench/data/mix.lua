-- wrk -s mix.lua URL -- FIRST FILE...
-- Sends the reviews in turn. In each, NUMBER becomes a count that starts at FIRST, so no two match.
-- TENANT becomes one of 10,000 numbers.
local reviews = {}
local n

function init(args)
  n = tonumber(args[1])
  for index = 2, #args do
    reviews[index - 1] = assert(io.open(args[index])):read("*a")
  end
end

function request()
  n = n + 1
  local body = reviews[n % #reviews + 1]:gsub("NUMBER", string.format("%d", n))
  body = body:gsub("TENANT", string.format("%d", n * 7919 % 10000))
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
end
