SELECT customerID, orderID, orderDate, shipCity
FROM {{orders}}
QUALIFY row_number() OVER (PARTITION BY customerID ORDER BY orderDate DESC, orderID DESC) = 1
