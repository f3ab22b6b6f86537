-- The header ends in LF and the rows in CRLF, which the strict reader refuses.
FROM read_csv('source/green/*.csv', strict_mode = false)
