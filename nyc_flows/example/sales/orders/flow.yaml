description: Order lines with the weather at their destination, from a database to a warehouse, in Hive's expressions
dialect: hive

read:
  orders:
    description: The sales database's orders
    connection: sales_db
    table: orders
    checks:
      - unique: orderID
  order_details:
    description: A line for each product of an order
    connection: sales_db
    table: order_details
  weather:
    description: A reading for each city and day. Some cities have none
    connection: files
    match: city_weather.csv

transform:
  dated_orders:
    description: Orders with the day that they were placed on
    input: orders
    derive: {order_day: to_date(orderDate)}
  dated_weather:
    description: Readings with the day that they were taken on
    input: weather
    derive: {weather_day: to_date(ts)}
    drop: ts
    checks:
      - unique: [weather_day, city]   # or the join would count an order twice
  orders_weather:
    description: Every order, with the weather where there is a reading
    join: {left: dated_orders, right: dated_weather, type: left, keys: {order_day: weather_day, shipCity: city}}
    drop: [weather_day, city]
  order_lines:
    description: Each line with its order
    join: {left: order_details, right: orders_weather, keys: {orderID: orderID}}
  sales:
    description: Order lines with their amount before discount
    input: order_lines
    derive:
      TotalAmt: "cast(unitPrice as decimal(8,2)) * quantity"
    checks:
      - not_null: TotalAmt
  by_city:
    description: Orders by the city that they ship to
    input: sales
    group_by: shipCity
    aggregate: {NumOrders: count(distinct orderID)}
    chart: {type: bar, x: shipCity, y: NumOrders, title: Orders by city}
  latest_orders:
    description: Each customer's latest order. A change recomputes only the customers whose orders came or went
    dialect: duckdb
    checks:
      - unique: customerID

write:
  sales_target:
    description: The order lines, merged into the warehouse
    input: sales
    connection: warehouse
    table: sales.sales_target
    sync: merge
    keys: [orderID, productID]
  orders_by_shipcity:
    description: The counts by city, replaced in the warehouse
    input: by_city
    connection: warehouse
    table: sales.orders_by_shipcity
  sales_by_region:
    description: The order lines as Parquet, in a Hive-style folder for each ship region
    input: sales
    connection: exports
    prefix: sales_target
    format: parquet
    partition_by: shipRegion
