description: NOAA's daily summaries for Central Park, station USW00094728 of the Global Historical Climatology Network

read:
  days:
    description: A row for each day, in inches, °F and miles an hour
    connection: files
    glob: noaa/ghcnd_*.csv
    refresh: {cron: "0 6 * * *", timezone: America/New_York}
    null_values: ["-9999"]
    rename:
      DATE: day
      PRCP: precipitation
      SNOW: snowfall
      SNWD: snow_depth
      TMAX: max_temperature
      TMIN: min_temperature
      AWND: wind_speed
    schema:
      day: date
      precipitation: double
      snowfall: double
      snow_depth: double
      max_temperature: double
      min_temperature: double
      wind_speed: double
    checks:
      - unique: day
      - expect: min_temperature <= max_temperature
      - {not_null: [precipitation, max_temperature], tolerate: 5%}
      # NOAA publishes the same columns in metric units too, and no file says which it has. A failing check shows its
      # comment.
      - expect: precipitation BETWEEN 0 AND 15 /* the units must be inches, not mm or tenths of mm */
      - expect: max_temperature BETWEEN -20 AND 120 /* the units must be °F, not tenths of °C */
      - expect: month(day) NOT IN (7, 8) OR max_temperature > 45 /* the units must be °F, not °C */

transform:
  measures:
    description: The days without the station's name
    input: days
    drop: [STATION, NAME]

feed:
  summaries:
    description: Central Park's precipitation, snow, temperature and wind by day
    input: measures
    access: all
