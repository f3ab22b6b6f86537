description: The taxi team's data product, in Snowflake's SQL. Every ride of both colours in one vocabulary
dialect: snowflake

read:
  green:
    description: Green cab trips of the first quarter of 2016
    connection: taxi_bucket
    regex: NYC-TAXI/green_cab/2016-0[1-3]/.*\.csv
    schema: {Ehail_fee: double}   # always empty, so there is nothing to infer a type from
  yellow:
    description: Yellow cab trips of January 2016
    connection: taxi_bucket
    prefix: NYC-TAXI/yellow_cab/2016-01/
    mode: permissive

transform:
  cabs:
    description: Every ride, with its day and length
    checks:
      - not_null: ride_date
      - {expect: minutes >= 0, severity: warn, tolerate: 0.1%}

feed:
  rides:
    description: Yellow and green cab rides with places, times and amounts
    input: cabs
    access: all
