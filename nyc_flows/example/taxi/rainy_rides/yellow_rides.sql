SELECT
    'yellow' AS cab_type,
    VendorID AS vendor_id,
    CAST(tpep_pickup_datetime AS DATE) AS pickup_date,
    tpep_pickup_datetime AS pickup_datetime,
    tpep_dropoff_datetime AS dropoff_datetime,
    passenger_count,
    trip_distance,
    RatecodeID AS rate_code,
    payment_type,
    fare_amount,
    mta_tax,
    improvement_surcharge,
    tolls_amount,
    tip_amount,
    total_amount
FROM {{yellow}}
WHERE trip_distance > 0
