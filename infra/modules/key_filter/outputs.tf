output "matchers" {
  description = "The value for the object key in a filter policy or an event pattern. With no prefix that fits, any key matches."
  value       = jsondecode(concat(local.fitting, [jsonencode([{ exists = true }])])[0])
}
