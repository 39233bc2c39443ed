output "documents" {
  description = "JSON policies, numbered from 1, each small enough to be a managed policy."
  value       = { for number, statements in local.statements_by_policy : number => jsonencode({ Version = "2012-10-17", Statement = statements }) }
}
