SELECT
    rides.*,
    days.weather,
    days.precipitation
FROM {{all_cabs}} AS rides
JOIN {{wet_days}} AS days ON days.day = rides.pickup_date
WHERE days.weather = 'Rainy'
  AND rides.passenger_count >= 4
