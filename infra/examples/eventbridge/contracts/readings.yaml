source:
  type: incremental_files
  format: csv
  path: /Volumes/main/meters/readings
  progress_location: /Volumes/main/checkpoints/readings
target: {catalog: main, schema: bronze, table: readings}
