# One code location for each service of the bundled example. With NYC_FLOWS_PROJECT set, the last one holds that
# project's other services. `nyc-flows dev` needs no such file, and gives every service a location of its own.
load_from:
  - python_module:
      location_name: taxi
      module_name: nyc_flows.definitions
      attribute: service_taxi
      working_directory: .
  - python_module:
      location_name: weather
      module_name: nyc_flows.definitions
      attribute: service_weather
      working_directory: .
  - python_module:
      location_name: sales
      module_name: nyc_flows.definitions
      attribute: service_sales
      working_directory: .
  - python_module:
      location_name: other_services
      module_name: nyc_flows.definitions
      attribute: other_services
      working_directory: .
