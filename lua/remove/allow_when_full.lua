-- Marks a script whose writes only tidy up after its deletes, so that a full server runs it.
-- traits: allowed_when_full
return function() end
