SELECT
    CAST(pickup_at AS DATE) AS day,
    cab_type,
    count(*) AS trips,
    round(sum(miles), 2) AS miles,
    round(sum(tip_amount), 2) AS tips,
    round(sum(total_amount), 2) AS takings
FROM {{trips}}
GROUP BY day, cab_type
