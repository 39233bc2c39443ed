# One dashboard. Stream graphs search for their metrics, so its size does not depend on the number of streams.

locals {
  stream_graphs = [
    for graph in [
      ["Files outstanding", "Maximum", "numFilesOutstanding"],
      ["Bytes outstanding", "Maximum", "numBytesOutstanding"],
      ["Age of the oldest pending file (seconds)", "Maximum", "oldestPendingAgeSeconds"],
      ["Files ingested", "Sum", "filesIngested"],
      ["Files failed", "Sum", "filesFailed"],
      ["Files overwritten", "Sum", "filesOverwritten"],
      ["Rows written", "Sum", "rowsWritten"],
      ["Rows rescued", "Sum", "rowsRescued"],
      ["Rows corrupt", "Sum", "rowsCorrupt"],
      ["Rows quarantined", "Sum", "rowsQuarantined"],
      ["Files found only by backfill", "Sum", "filesFoundByBackfill"],
      ["Runs failed", "Sum", "runsFailed"],
      ] : {
      title   = graph[0]
      stat    = graph[1]
      metrics = [[{ id = "streams", expression = "SEARCH('{landfall,Deployment,Stream} Deployment=\"${var.name}\" MetricName=\"${graph[2]}\"', '${graph[1]}', 300)" }]]
    }
  ]

  queue_graphs = [
    for title, metric in { "Messages in the queues" = "ApproximateNumberOfMessagesVisible", "Age of the oldest message (seconds)" = "ApproximateAgeOfOldestMessage" } :
    { title = title, stat = "Maximum", metrics = [for name in local.queue_names : ["AWS/SQS", metric, "QueueName", name]] }
  ]

  function_graphs = [
    for metric, stat in { Invocations = "Sum", Errors = "Sum", Throttles = "Sum", Duration = "Maximum" } :
    { title = "Function ${lower(metric)}", stat = stat, metrics = [for name in local.function_names : ["AWS/Lambda", metric, "FunctionName", name]] }
  ]
}

resource "aws_cloudwatch_dashboard" "this" {
  dashboard_name = var.name

  dashboard_body = jsonencode({
    widgets = [
      for index, graph in concat(local.stream_graphs, local.queue_graphs, local.function_graphs) : {
        type       = "metric"
        x          = index % 3 * 8
        y          = floor(index / 3) * 6
        width      = 8
        height     = 6
        properties = merge(graph, { region = local.region, view = "timeSeries", period = 300 })
      }
    ]
  })
}
