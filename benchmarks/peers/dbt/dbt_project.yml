name: rainy_rides
profile: rainy_rides
flags:
  send_anonymous_usage_stats: false
models:
  rainy_rides:
    +materialized: table
    rainy_rides:
      +post-hook: "COPY {{ this }} TO 'out/rainy_rides.csv'"
