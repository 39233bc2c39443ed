variable "text" {
  description = "A contract's YAML."
  type        = string
}

variable "mounts" {
  description = "LANDFALL_MOUNTS."
  type        = string
  default     = ""
}

variable "warehouse" {
  description = "LANDFALL_WAREHOUSE."
  type        = string
  default     = ""
}
