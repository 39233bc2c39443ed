# A filter stays within its service's limits and never drops a wanted key.

variables {
  service = "sns"
}

run "keys_are_form_encoded_and_nested_or_equal_prefixes_merge" {
  command = plan
  module { source = "./modules/key_filter" }
  variables {
    sources = [
      { prefix = "a b+é/dt=1/", keys = ["a b+é/dt=1"] },
      { prefix = "a b+é/dt=1/", keys = [] },
      { prefix = "a b+é/dt=1/eu/", keys = ["a b+é/dt=1/eu"] },
    ]
  }

  assert {
    condition     = output.matchers == [{ prefix = "a+b%2B%C3%A9/dt%3D1/" }, "a+b%2B%C3%A9/dt%3D1"]
    error_message = jsonencode(output.matchers)
  }
}

run "a_prefix_stops_before_a_character_whose_encoding_is_in_doubt" {
  command = plan
  module { source = "./modules/key_filter" }
  variables { sources = [{ prefix = "home/~ada/", keys = ["home/~ada"] }] }

  assert {
    condition     = output.matchers == [{ prefix = "home/" }]
    error_message = jsonencode(output.matchers)
  }
}

run "a_whole_bucket_matches_any_key" {
  command = plan
  module { source = "./modules/key_filter" }
  variables { sources = [{ prefix = "", keys = [] }, { prefix = "a/", keys = ["a"] }] }

  assert {
    condition     = output.matchers == [{ exists = true }]
    error_message = jsonencode(output.matchers)
  }
}

run "many_streams_share_shorter_prefixes" {
  command = plan
  module { source = "./modules/key_filter" }
  variables { sources = [for n in range(200) : { prefix = "landing/${n}/", keys = ["landing/${n}"] }] }

  assert {
    condition     = length(output.matchers) <= 37 && alltrue([for matcher in output.matchers : startswith(matcher.prefix, "landing/")])
    error_message = jsonencode(output.matchers)
  }
  assert {
    condition     = alltrue([for source in var.sources : anytrue([for matcher in output.matchers : startswith(source.keys[0], matcher.prefix)])])
    error_message = "A stream's keys would be dropped."
  }
}

run "prefixes_with_nothing_in_common_match_any_key" {
  command = plan
  module { source = "./modules/key_filter" }
  variables { sources = [for first in split("", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKL") : { prefix = "${first}/", keys = [] }] }

  assert {
    condition     = output.matchers == [{ exists = true }]
    error_message = jsonencode(output.matchers)
  }
}

run "an_eventbridge_filter_fits_its_pattern_and_either_encoding" {
  command = plan
  module { source = "./modules/key_filter" }
  variables {
    service = "eventbridge"
    sources = concat([{ prefix = "dt=1/", keys = [] }], [for n in range(100) : { prefix = "landing/${n}/a-long-folder-name/", keys = [] }])
  }

  assert {
    condition     = length(jsonencode(output.matchers)) <= 1600 && contains(output.matchers, { prefix = "dt" })
    error_message = jsonencode(output.matchers)
  }
  assert {
    condition     = alltrue([for source in var.sources : anytrue([for matcher in output.matchers : startswith(source.prefix, matcher.prefix)])])
    error_message = "A stream's keys would be dropped."
  }
}
