//! Writes `docs/options.md` from the definitions.

use std::fmt::Write;

use super::definitions::{GROUPS, Support};

const INTRODUCTION: &str = "\
# Options

<!-- Generated from shared/contract/src/options/definitions.rs. To refresh it: UPDATE_DOCS=1 make test -->

Options keep Auto Loader's names. They go under `source.read` or `source.options`, or after `-o`, with or without
`cloudFiles.`, in any letter case. Each one is *built*, *needless* (accepted, and `check` says why it has no effect) or
*refused*. An option for another format is needless.
";

pub fn reference_page() -> String {
    let mut page = INTRODUCTION.to_string();
    for (title, definitions) in GROUPS {
        let _ =
            write!(page, "\n## {title}\n\n| Option | Formats | Support | Default | Notes |\n|---|---|---|---|---|\n");
        for definition in *definitions {
            let names: Vec<String> = definition.names().map(|name| format!("`{name}`")).collect();
            let formats: Vec<String> = definition.formats.iter().map(ToString::to_string).collect();
            let formats = if formats.is_empty() { "all".into() } else { formats.join(", ") };
            let (support, default) = match definition.support {
                Support::Built { default, .. } => ("built".into(), default),
                Support::Needless => ("needless".into(), None),
                Support::Refused { unless } => {
                    match unless.iter().find(|value| value.starts_with(char::is_alphanumeric)) {
                        Some(value) => (format!("refused unless `{value}`"), None),
                        None => ("refused".to_string(), None),
                    }
                }
            };
            let default = default.map(|value| format!("`{}`", value.replace('|', "\\|"))).unwrap_or_default();
            let _ =
                writeln!(page, "| {} | {formats} | {support} | {default} | {} |", names.join(", "), definition.help);
        }
    }
    page
}
