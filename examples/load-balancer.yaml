# The access logs of an Application Load Balancer.
name: requests
source:
  format: csv
  # The folder leaves out ELBAccessLogTestFile.
  path: landing/load-balancer/AWSLogs/*/elasticloadbalancing
  options:
    # Access logs start with the account's number. Connection logs share their folder, and have other fields.
    pathGlobFilter: "[0-9]*.log.gz"
    header: false
    delimiter: " "
    escape: '\'
    nullValue: "-"
    # AWS adds fields at the end. Older lines get nulls, and a field past these is kept in `_rescued_data`.
    schema: >-
      type STRING, time TIMESTAMP, elb STRING, client STRING, target STRING,
      request_processing_time DOUBLE, target_processing_time DOUBLE, response_processing_time DOUBLE,
      elb_status_code INT, target_status_code INT, received_bytes BIGINT, sent_bytes BIGINT,
      request STRING, user_agent STRING, ssl_cipher STRING, ssl_protocol STRING, target_group_arn STRING,
      trace_id STRING, domain_name STRING, chosen_cert_arn STRING, matched_rule_priority INT,
      request_creation_time TIMESTAMP, actions_executed STRING, redirect_url STRING, error_reason STRING,
      target_port_list STRING, target_status_code_list STRING, classification STRING, classification_reason STRING,
      conn_trace_id STRING, transformed_host STRING, transformed_uri STRING, request_transform_status STRING
target:
  path: ../demo/requests
derived_columns:
  method: split(request, ' ')[0]
  url: split(request, ' ')[1]
