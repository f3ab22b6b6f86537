SELECT
    day,
    max(temperature) AS max_temperature,
    max(wind_speed) AS max_wind_speed,
    max(precipitation) AS max_hourly_precipitation,
    max(snow) AS snow
FROM {{readings}}
GROUP BY day
