# Works out when the stream runs and when its source is listed.

locals {
  schedule = try(trimspace(local.contract.trigger.schedule), null)

  unit_seconds = merge([
    for names, seconds in {
      "ms millisecond milliseconds" = 0.001
      "s sec secs second seconds"   = 1
      "m min mins minute minutes"   = 60
      "h hr hrs hour hours"         = 3600
      "d day days"                  = 86400
      "w week weeks"                = 604800
      "month months"                = 30 * 86400
      "year years"                  = 365 * 86400
    } : { for name in split(" ", names) : name => seconds }
  ]...)

  durations = {
    for key, text in {
      backfillInterval = lookup(local.options, "backfillinterval", null)
      min_interval     = try(tostring(local.contract.trigger.min_interval), null)
      schedule         = try(regex("^rate\\((.*)\\)$", local.schedule)[0], null)
    } : key => lower(trimspace(text)) if text != null
  }

  duration_term = "([0-9]+(?:\\.[0-9]+)?)\\s*(${join("|", reverse(keys(local.unit_seconds)))})"

  # Holds only the durations that could be read.
  seconds = {
    for key, text in local.durations : key => sum([for term in regexall(local.duration_term, text) : term[0] * local.unit_seconds[term[1]]])
    if can(regex("^(interval\\s+)?(${local.duration_term}\\s*)+$", text))
  }

  periods = {
    backfill = lookup(local.seconds, "backfillInterval", 86400)
    listing  = lookup(local.seconds, "min_interval", 300)
  }

  # EventBridge Scheduler counts in whole minutes.
  period_minutes = { for key, seconds in local.periods : key => max(1, ceil(seconds / 60)) }
  rates          = { for key, minutes in local.period_minutes : key => "rate(${minutes} minute${minutes == 1 ? "" : "s"})" }

  run_schedule = local.schedule != null ? local.schedule : local.lists_only ? local.rates.listing : null

  # A stream that lists before each run needs no other listing, unless it asks for one.
  backfill_schedule = local.lists_only && !contains(keys(local.seconds), "backfillInterval") ? null : local.rates.backfill

  cron = try(regex("^cron\\(\\S+ +(?P<hour>\\S+) +(?P<day>\\S+) +(?P<month>\\S+) +(?P<weekday>\\S+) +\\S+\\)$", local.schedule), null)

  # An upper bound on the time between two runs, from the coarsest field that the expression restricts.
  cron_gap_hours = (
    local.cron == null ? 0 :
    local.cron.month != "*" ? 366 * 24 :
    !contains(["*", "?"], local.cron.day) || can(regex("[#L]", local.cron.weekday)) ? 62 * 24 :
    !contains(["*", "?"], local.cron.weekday) ? 7 * 24 :
    local.cron.hour != "*" ? 24 : 1
  )

  longest_wait_seconds = max(
    local.cron_gap_hours * 3600,
    lookup(local.seconds, "schedule", 0),
    lookup(local.seconds, "min_interval", 0),
  )
}
