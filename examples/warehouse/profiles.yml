warehouse:
  target: local
  outputs:
    local:
      type: duckdb
      path: "{{ env_var('DATA') }}/warehouse.duckdb"
