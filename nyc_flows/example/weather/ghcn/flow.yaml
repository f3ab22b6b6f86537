description: NOAA's daily summaries for Central Park, station USW00094728 of the Global Historical Climatology Network

read:
  days:
    description: A row for each day, in inches, °F and miles an hour
    connection: files
    glob: noaa/ghcnd_*.csv
    refresh: {cron: "0 6 * * *", timezone: America/New_York}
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
