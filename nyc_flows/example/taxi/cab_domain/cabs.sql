WITH both_colours AS (
    SELECT
        'green' AS cab_color, lpep_pickup_datetime AS picked_up, lpep_dropoff_datetime AS dropped_off,
        trip_type, ZEROIFNULL(ehail_fee) AS ehail_fee,
        VendorID, RatecodeID, payment_type, passenger_count, trip_distance,
        pickup_longitude, pickup_latitude, dropoff_longitude, dropoff_latitude,
        fare_amount, extra, mta_tax, improvement_surcharge, tolls_amount, tip_amount, total_amount
    FROM {{green}}
    UNION ALL
    -- Yellow cabs are only hailed in the street, which is trip type 1.
    SELECT
        'yellow', tpep_pickup_datetime, tpep_dropoff_datetime,
        1, 0,
        VendorID, RatecodeID, payment_type, passenger_count, trip_distance,
        pickup_longitude, pickup_latitude, dropoff_longitude, dropoff_latitude,
        fare_amount, extra, mta_tax, improvement_surcharge, tolls_amount, tip_amount, total_amount
    FROM {{yellow}}
)

SELECT
    cab_color,
    picked_up::DATE AS ride_date,
    picked_up AS pickup_datetime,
    dropped_off AS dropoff_datetime,
    DATEDIFF(minute, picked_up, dropped_off) AS minutes,
    VendorID AS vendor_id,
    RatecodeID AS rate_code,
    trip_type,
    payment_type,
    passenger_count,
    trip_distance AS miles,
    pickup_longitude,
    pickup_latitude,
    dropoff_longitude,
    dropoff_latitude,
    fare_amount AS amount_fare,
    extra AS amount_extra,
    mta_tax AS amount_tax,
    improvement_surcharge AS amount_surcharge,
    ehail_fee AS amount_ehail,
    tolls_amount AS amount_tolls,
    tip_amount AS amount_tip,
    total_amount AS amount_total
FROM both_colours
