variable "sources" {
  description = "The wanted keys: those that start with a `prefix`, and those in `keys`."
  type        = list(object({ prefix = string, keys = list(string) }))
}

variable "service" {
  description = "Who applies the filter: sns or eventbridge."
  type        = string
}
