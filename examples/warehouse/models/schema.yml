sources:
  - name: raw
    schema: main
    tables:
      - name: orders
      - name: rates

models:
  - name: sales
    columns:
      - name: id
        data_tests: [unique]
