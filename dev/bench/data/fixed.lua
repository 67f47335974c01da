-- wrk -s fixed.lua URL -- FILE
-- Sends one request over and over. wrk builds it once, so the client is not the limit.
function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = assert(io.open(args[1])):read("*a")
end
