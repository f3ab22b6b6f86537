WITH months AS (
    SELECT
        CAST(date_trunc('month', day) AS DATE) AS month,
        cab_type,
        CAST(sum(trips) AS BIGINT) AS trips,
        round(sum(takings), 2) AS takings
    FROM {{daily}}
    GROUP BY month, cab_type
)

SELECT *, round(trips / day(last_day(month)), 1) AS trips_per_day
FROM months
