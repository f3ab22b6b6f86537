description: Yellow and green cab trips of every era since 2009, from CSV or Parquet, in one table

read:
  yellow:
    description: TLC's monthly yellow cab files, under one set of column names
    connection: tlc
    glob: yellow_tripdata_*
    mode: dropmalformed
    refresh: 1d
    date_format: MM/dd/yyyy                # as NYC Open Data exports it. Dates that start with the year are read too
    rename:
      vendor_name: vendor                  # 2009
      vendor_id: vendor                    # 2010 to 2014
      VendorID: vendor
      Trip_Pickup_DateTime: pickup_at
      pickup_datetime: pickup_at
      tpep_pickup_datetime: pickup_at
      Trip_Dropoff_DateTime: dropoff_at
      dropoff_datetime: dropoff_at
      tpep_dropoff_datetime: dropoff_at
      Start_Lon: pickup_longitude
      Start_Lat: pickup_latitude
      End_Lon: dropoff_longitude
      End_Lat: dropoff_latitude
      PULocationID: pickup_zone
      DOLocationID: dropoff_zone
      RatecodeID: rate_code
      store_and_forward: store_and_fwd_flag
      Fare_Amt: fare_amount
      surcharge: extra
      Tip_Amt: tip_amount
      Tolls_Amt: tolls_amount
      Total_Amt: total_amount
      tpepPickupDateTime: pickup_at        # Azure Open Datasets writes its names in camel case
      tpepDropoffDateTime: dropoff_at
      startLon: pickup_longitude
      startLat: pickup_latitude
      endLon: dropoff_longitude
      endLat: dropoff_latitude
      storeAndFwdFlag: store_and_fwd_flag
      passengerCount: passenger_count
      tripDistance: trip_distance
      paymentType: payment_type
      fareAmount: fare_amount
      tipAmount: tip_amount
      tollsAmount: tolls_amount
      totalAmount: total_amount
    # A declared column is there, with this type, whichever eras the files come from.
    schema: &columns
      vendor: varchar                      # a name in early years, then a number
      payment_type: varchar                # likewise
      rate_code: varchar
      store_and_fwd_flag: varchar
      pickup_at: timestamp
      dropoff_at: timestamp
      pickup_zone: integer
      dropoff_zone: integer
      pickup_longitude: double
      pickup_latitude: double
      dropoff_longitude: double
      dropoff_latitude: double
      passenger_count: integer
      trip_distance: double
      fare_amount: double
      tip_amount: double
      tolls_amount: double
      total_amount: double
    # In a file whose names `rename` does not know, the declared columns are null. These checks catch that.
    checks: &checks
      - not_null: pickup_at
      - {not_null: [dropoff_at, total_amount], severity: warn}
  green:
    description: TLC's monthly green cab files, under the same names
    connection: tlc
    glob: green_tripdata_*
    mode: dropmalformed
    refresh: 1d
    date_format: MM/dd/yyyy
    rename:
      VendorID: vendor
      lpep_pickup_datetime: pickup_at
      lpep_dropoff_datetime: dropoff_at
      PULocationID: pickup_zone
      DOLocationID: dropoff_zone
      RatecodeID: rate_code
      lpepPickupDatetime: pickup_at
      lpepDropoffDatetime: dropoff_at
      pickupLongitude: pickup_longitude
      pickupLatitude: pickup_latitude
      dropoffLongitude: dropoff_longitude
      dropoffLatitude: dropoff_latitude
      storeAndFwdFlag: store_and_fwd_flag
      passengerCount: passenger_count
      tripDistance: trip_distance
      paymentType: payment_type
      fareAmount: fare_amount
      tipAmount: tip_amount
      tollsAmount: tolls_amount
      totalAmount: total_amount
    schema: *columns
    checks: *checks

subscribe:
  weather: ghcn.summaries

transform:
  trips:
    description: Every trip with a believable date. Codes are spelled out, and impossible values are null
    strategy: incremental
    checks:
      - not_null: [cab_type, pickup_at]
      - accepted: {payment: [card, cash, no charge, dispute, flex fare, unknown]}
      - {expect: total_amount >= 0, severity: warn, tolerate: 5%}   # refunds are negative
  daily:
    description: Trips, miles and takings by day and colour
    strategy: incremental
    checks:
      - unique: [day, cab_type]
    chart: {x: day, y: trips, series: cab_type, title: Trips a day}
  monthly:
    description: Trips a day by month and colour, as in TLC's monthly report
    chart: {type: bar, x: month, y: trips_per_day, series: cab_type, title: Average trips a day}
  daily_weather:
    description: Each day's trips beside Central Park's weather, which is null where NOAA has none
    join: {left: daily, right: weather, type: left, keys: {day: day}}
  demand:
    description: Each day's trips against the usual number for its weekday
    pandas: demand.py
    inputs: [daily_weather]
    chart: {x: day, y: percent_of_usual, series: cab_type, title: Trips as a percentage of the usual}

feed:
  history:
    description: Every yellow and green cab trip in one clean table
    input: trips
    access: all
