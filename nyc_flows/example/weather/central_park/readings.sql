-- NOAA's marks: M or a blank is missing, T is a trace too small to measure, and a final s is a suspect value.
SELECT
    CAST(strptime(left(replace(Date, '-', ''), 8), '%Y%m%d') AS DATE) AS day,
    TRY_CAST(trim(temperature, ' s') AS DOUBLE) AS temperature,
    TRY_CAST(trim(wind_speed, ' s') AS DOUBLE) AS wind_speed,
    TRY_CAST(replace(trim(precipitation, ' s'), 'T', '0') AS DOUBLE) AS precipitation,
    coalesce(conditions LIKE '%SN%', false) AS snow
FROM {{sensors}}
