-- The lower end of Wilson's score interval. Its twin is rust/core/src/stats.rs.

return function(successes, total, z)
  if total == 0 then return 0 end
  local square = z * z
  local spread = z * math.sqrt(successes / total * (total - successes) + square / 4)
  return math.max((successes + square / 2 - spread) / (total + square), 0)
end
