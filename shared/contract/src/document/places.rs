//! Refuses a layout in which the stream would read its own output, or upkeep would delete what is not its own.

use crate::{Contract, Refusal};

pub(super) fn check(contract: &Contract) -> Result<(), Refusal> {
    let (source, table) = (&contract.source, &contract.target.location);
    let destination = contract.options.move_destination.as_ref();
    let outputs = [
        ("the table", Some(table), ".parquet"),
        ("the checkpoint", Some(&contract.checkpoint), ""),
        ("evidence.path", Some(&contract.evidence), ".parquet"),
        ("cleanSource.moveDestination", destination, ""),
    ];
    for (what, place, ending) in outputs {
        if place.is_some_and(|place| source.would_see(place, ending)) {
            let fix = "put it outside the source, or in a folder whose name starts with `_`";
            return Err(Refusal::new(
                format!("{what} lies inside the source {}, so its files would be loaded", source.path),
                fix,
            ));
        }
    }
    let others = [("the source", Some(&source.path))]
        .into_iter()
        .chain(outputs[1..].iter().map(|(what, place, _)| (*what, *place)));
    for (what, place) in others {
        let inside = place.and_then(|place| table.path_to(place));
        // A vacuum spares only the top folders whose names start like this, other than Delta's own and partitions.
        let is_spared = |name: &str| {
            name.starts_with(['_', '.'])
                && !name.contains('=')
                && !name.starts_with("_delta")
                && !name.starts_with("_change_data")
                && !contract.target.partition_by.iter().any(|column| name.starts_with(column.as_str()))
        };
        if inside.is_some_and(|path| !path.split('/').next().is_some_and(is_spared)) {
            let fix = "put it outside the table, or in a top folder of it whose name starts with `_`";
            return Err(Refusal::new(
                format!("{what} lies inside the table {table}, where a vacuum would delete its files"),
                fix,
            ));
        }
    }
    if destination.is_some_and(|place| std::mem::discriminant(place) != std::mem::discriminant(&source.root)) {
        return Err(Refusal::new(
            "cleanSource.moveDestination and the source are not both local or both on S3",
            "put them on the same side",
        ));
    }
    Ok(())
}
