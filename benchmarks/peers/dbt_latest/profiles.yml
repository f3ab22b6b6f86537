latest:
  target: local
  outputs:
    local:
      type: duckdb
      path: peer/warehouse.duckdb
      threads: 2
      config_options:
        autoinstall_known_extensions: false
