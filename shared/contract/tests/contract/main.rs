//! The contract crate, through its public API.

mod documents;
mod options;
mod places;
mod syntax;

use landfall_contract::{Format, Options, Refusal};

fn parse_options(format: Format, given: &[(&str, &str)]) -> Result<(Options, Vec<String>), Refusal> {
    let given: Vec<(String, String)> = given.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Options::parse(format, &given)
}

#[track_caller]
fn assert_says<T, E: ToString>(result: Result<T, E>, words: &str) {
    let Err(error) = result else { panic!("expected an error that says `{words}`") };
    let message = error.to_string();
    assert!(message.contains(words), "`{message}` does not say `{words}`");
}
