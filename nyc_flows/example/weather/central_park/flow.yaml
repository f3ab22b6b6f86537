description: Central Park's hourly sensor readings, reduced to the highest of each day

read:
  sensors:
    description: NOAA's hourly local climatological data, in its older or newer column names
    connection: files
    glob: noaa/hourly/*.csv
    rename:
      DryBulbFarenheit: temperature
      HourlyDryBulbTempF: temperature
      HourlyDryBulbTemperature: temperature
      WindSpeed: wind_speed
      HourlyWindSpeed: wind_speed
      HourlyPrecip: precipitation
      HourlyPrecipitation: precipitation
      WeatherType: conditions
      HourlyPrsentWeatherType: conditions  # as NOAA spelled it for some years
      HourlyPresentWeatherType: conditions
    # Readings carry marks among their digits, so they arrive as text.
    schema: {Date: varchar, temperature: varchar, wind_speed: varchar, precipitation: varchar, conditions: varchar}

transform:
  readings:
    description: The readings as numbers, in °F, miles an hour and inches
    checks:
      - not_null: day
      - expect: temperature BETWEEN -40 AND 130
  max_by_day:
    description: The highest reading of each sensor on each day
    checks:
      # A file whose names `rename` does not know gives days with no reading at all.
      - {not_null: max_temperature, tolerate: 2%}
      - expect: month(day) NOT IN (7, 8) OR max_temperature > 45 /* the units must be °F, not °C */
    chart: {x: day, y: max_temperature, title: Highest temperature in °F}

feed:
  daily:
    description: Central Park's highest temperature, wind and hourly precipitation by day, and whether snow fell
    input: max_by_day
    access: [taxi]
