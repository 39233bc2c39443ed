//! Any YAML is a contract or is refused with a fix, and a contract that is stored with its own source is the same one.

#![no_main]

use landfall_contract::{Contract, Origin};

libfuzzer_sys::fuzz_target!(|yaml: &str| {
    // With no folder, as in a deployment, parsing never looks at the disk.
    let (mounts, warehouse) = ("/Volumes/main=s3://volumes".into(), "s3://warehouse".into());
    match Contract::parse(Origin { yaml: yaml.into(), mounts, warehouse, ..Origin::default() }) {
        Err(refusal) => assert!(!refusal.cause.is_empty() && !refusal.fix.is_empty(), "{refusal:?}"),
        Ok(contract) => {
            let stored = contract.origin.with_source("path", &contract.source.path.to_string()).unwrap();
            assert_eq!(meaning(Contract::parse(stored).unwrap()), meaning(contract));
        }
    }
});

/// The compiled globs are left out: they print their automata, and follow from the path and the options.
fn meaning(contract: Contract) -> String {
    let Contract { name, format, source, options, target, checkpoint, evidence, shaping, rules, trigger, .. } =
        contract;
    format!("{:?}", (name, format, source.path, options, target, checkpoint, evidence, shaping, rules, trigger))
}
