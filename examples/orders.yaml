# The stream that `make demo` runs. Add a file under landing/orders and run it again: only the new file is loaded.
#
# The made-up orders hold one of each surprise. The second day brings a new field (`coupon`), an amount that is no
# number, which is kept in `_rescued_data`, and an order of nothing, which goes to quarantine.
name: orders
source:
  format: json
  path: landing/orders
  read:
    cloudFiles.inferColumnTypes: true
    cloudFiles.schemaHints: placed_at TIMESTAMP, amount DECIMAL(10,2)
target:
  path: ../demo/orders
quality_rules:
  not_null: [order_id]
  expressions:
    - name: something_ordered
      expression: quantity > 0
      message: An order needs at least one item
on_quality_fail: quarantine
