# One code server for each service of the example. Start each with:
#   dagster code-server start -m nyc_flows.definitions -a service_NAME -h 127.0.0.1 -p PORT
load_from:
  - grpc_server: {location_name: taxi, host: 127.0.0.1, port: 4001}
  - grpc_server: {location_name: weather, host: 127.0.0.1, port: 4002}
  - grpc_server: {location_name: sales, host: 127.0.0.1, port: 4003}
