-- TLC's files repeat a few trips. UNION keeps one of each.
FROM {{yellow_rides}}
UNION
FROM {{green_rides}}
