description: Trips with the name of their pickup zone, built from steps with no SQL

read:
  trips:
    description: Yellow cab trips of 2018, exported from a warehouse
    connection: files
    glob: tlc/bigquery_yellow_*.csv
  zones:
    description: TLC's taxi zones
    connection: files
    match: tlc/taxi_zone_lookup.csv
    rename: {LocationID: zone_id, Zone: zone_name, Borough: borough}
    schema: {zone_id: varchar}
    checks:
      - unique: zone_id

transform:
  cleaned:
    description: Trips that went somewhere, by a Wrangler recipe
    input: trips
    wrangle:
      - set-type :trip_distance float
      - set-type :total_amount float
      - set-type :pickup_location_id string
      - filter-rows-on condition-false trip_distance > 0.0
      - drop :extra
  named:
    description: Each trip with its pickup zone's name and borough
    join: {left: cleaned, right: zones, keys: {pickup_location_id: zone_id}}
    drop: [zone_id, pickup_location_id, service_zone]
  by_borough:
    description: Trips by the borough that they began in
    input: named
    group_by: borough
    aggregate: {trips: count(*)}
    chart: {type: bar, x: borough, y: trips, title: Pickups by borough}

write:
  trips_pickup_name:
    description: The named trips, as a warehouse table
    input: named
    connection: warehouse
    table: trips.trips_pickup_name
