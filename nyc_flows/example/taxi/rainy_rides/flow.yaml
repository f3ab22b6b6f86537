description: Groups of four or more who took a cab on a rainy day in January 2016

read:
  yellow:
    description: Yellow cab trips, as TLC recorded them
    connection: taxi_bucket
    glob: NYC-TAXI/yellow_cab/2016-01/*.csv
    mode: permissive
  green:
    description: Green cab trips, as TLC recorded them
    connection: taxi_bucket
    glob: NYC-TAXI/green_cab/2016-01/*.csv
    mode: permissive
  weather:
    description: Central Park's weather, a row for each day
    connection: taxi_bucket
    match: NYC-TAXI/weather/weather.csv
    schema: {Date: date, Precipitation: double}
    checks:
      - unique: Date

# Each NAME.sql beside this file is the transform NAME. An entry here only adds to it.
transform:
  wet_days:
    description: The days with measurable rain or snow
  yellow_rides:
    description: Yellow cab trips that went somewhere, in the columns that both colours share
  green_rides:
    description: Green cab trips that went somewhere, in the columns that both colours share
  all_cabs:
    description: The rides of both colours, each once
  rainy_rides:
    description: Rides with four or more passengers on a rainy day
    columns:
      cab_type: yellow or green
      precipitation: Inches of rain in Central Park on the day of the ride
    chart: {type: bar, x: pickup_date, y: passenger_count, series: cab_type, title: Passengers on each rainy day}
    checks:
      - not_null: [pickup_datetime, cab_type]
      - {expect: total_amount >= 0, severity: warn, tolerate: 1%}

write:
  export:
    description: The rainy rides as CSV
    input: rainy_rides
    connection: exports
    prefix: rainy_rides

feed:
  rides:
    description: Cab rides with four or more passengers on rainy days
    input: rainy_rides
    access: all
