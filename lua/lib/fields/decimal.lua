-- A number as a Decimal cell. Any 15 digits survive a float, and more would show its rounding.

return function(number)
  return string.format("d%.15g", number)
end
