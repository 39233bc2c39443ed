# Builds the list of matchers for an event's object key, and makes no resource.
#
# Invariant: every wanted key matches. Whenever something is in doubt or over a limit, a prefix is made shorter, which
# only lets more through; file-arrival matches each key against the contracts again.

locals {
  service = {
    # SNS allows 150 combinations and counts each value four times at the depth of Records.s3.object.key. Keys are
    # form-encoded, and encoders disagree about the characters excluded here.
    sns = { max_values = 37, max_characters = 200000, certain = "^[^~*!'()]*" }

    # A pattern has 2,048 characters, some of them taken by the rest of the rule. Whether keys are encoded is not
    # documented, so only characters that read the same both ways are used.
    eventbridge = { max_values = 1000, max_characters = 1600, certain = "^[A-Za-z0-9/._-]*" }
  }[var.service]

  wanted = flatten([
    for source in var.sources : concat([{ text = source.prefix, whole = false }], [for key in source.keys : { text = key, whole = true }])
  ])

  encoded = [
    for value in local.wanted : {
      text  = replace(urlencode(regex(local.service.certain, value.text)), "%2F", "/")
      whole = value.whole && regex(local.service.certain, value.text) == value.text
    }
  ]

  all_prefixes = toset([for value in local.encoded : value.text if !value.whole])
  prefixes     = [for text in local.all_prefixes : text if !anytrue([for other in local.all_prefixes : other != text && startswith(text, other)])]
  keys         = toset([for value in local.encoded : value.text if value.whole && !anytrue([for prefix in local.prefixes : startswith(value.text, prefix)])])

  # `orders` as a prefix stands for both the key `orders` and the prefix `orders/`.
  stems = setunion(local.keys, [for text in local.prefixes : text if !contains(local.keys, trimsuffix(text, "/"))])

  # From the tightest filter to the loosest. `range` yields at most 1,024 numbers.
  candidates = concat(
    [concat([for text in local.prefixes : { prefix = text }], [for key in local.keys : key])],
    [
      for size in range(min(1000, max(0, [for stem in local.stems : length(stem)]...)), 0, -1) :
      [for text in toset([for stem in local.stems : substr(stem, 0, size)]) : { prefix = text }]
    ],
  )

  fitting = [
    for matchers in local.candidates : jsonencode(matchers)
    if length(matchers) <= local.service.max_values && length(jsonencode(matchers)) <= local.service.max_characters && !contains(local.prefixes, "")
  ]
}
