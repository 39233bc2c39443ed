//! Keeps a Glue table in step with a Delta table, so that Athena finds it and shows its columns.

use aws_config::SdkConfig;
use aws_sdk_glue::Client;
use aws_sdk_glue::types::{Column, SerDeInfo, StorageDescriptor, TableInput};
use landfall_contract::{Field, GlueTable, Location, Refusal, Type};

use crate::describe;

pub async fn sync(config: &SdkConfig, glue: &GlueTable, location: &Location, fields: &[Field]) -> Result<(), Refusal> {
    let name = format!("{}.{}", glue.database, glue.table);
    let refusal = |error: &dyn std::error::Error| {
        Refusal::new(
            format!("the Glue table {name} cannot be updated: {}", describe(error)),
            "the database must exist, and Lake Formation must admit the scheduler's role",
        )
    };
    let column =
        |field: &Field| Column::builder().name(field.name.to_lowercase()).r#type(hive_type(&field.kind)).build();
    let columns = fields.iter().map(column).collect::<Result<Vec<_>, _>>().map_err(|error| refusal(&error))?;
    let (client, location) = (Client::new(config), location.to_string());
    let existing = match client.get_table().database_name(&glue.database).name(&glue.table).send().await {
        Err(error) if error.as_service_error().is_some_and(|error| error.is_entity_not_found_exception()) => None,
        reply => reply.map_err(|error| refusal(&error))?.table,
    };
    if let Some(storage) = existing.as_ref().and_then(|table| table.storage_descriptor()) {
        if storage.location().is_some_and(|other| other.trim_end_matches('/') != location) {
            return Err(Refusal::new(
                format!("the Glue table {name} belongs to another location"),
                "drop it, or change target.glue",
            ));
        }
        if storage
            .columns()
            .iter()
            .map(|known| (known.name(), known.r#type()))
            .eq(columns.iter().map(|column| (column.name(), column.r#type())))
        {
            return Ok(());
        }
    }
    // Athena reads the partitions and the real schema from the Delta log; these parameters tell it to.
    let storage = StorageDescriptor::builder()
        .location(&location)
        .set_columns(Some(columns))
        .serde_info(SerDeInfo::builder().parameters("path", &location).build());
    let input =
        TableInput::builder().name(&glue.table).table_type("EXTERNAL_TABLE").storage_descriptor(storage.build());
    let input = input
        .set_parameters(existing.as_ref().and_then(|table| table.parameters.clone()))
        .set_description(existing.as_ref().and_then(|table| table.description.clone()));
    let input = input
        .parameters("EXTERNAL", "TRUE")
        .parameters("table_type", "delta")
        .parameters("spark.sql.sources.provider", "delta");
    let input = input.build().map_err(|error| refusal(&error))?;
    match existing {
        Some(_) => client
            .update_table()
            .database_name(&glue.database)
            .table_input(input)
            .send()
            .await
            .map(drop)
            .map_err(|error| refusal(&error)),
        None => match client.create_table().database_name(&glue.database).table_input(input).send().await {
            Err(error) if error.as_service_error().is_some_and(|error| error.is_already_exists_exception()) => Ok(()),
            created => created.map(drop).map_err(|error| refusal(&error)),
        },
    }
}

fn hive_type(kind: &Type) -> String {
    match kind {
        Type::Struct(fields) => format!(
            "struct<{}>",
            fields
                .iter()
                .map(|field| format!("{}:{}", field.name.to_lowercase(), hive_type(&field.kind)))
                .collect::<Vec<_>>()
                .join(",")
        ),
        Type::Array(element) => format!("array<{}>", hive_type(&element.kind)),
        Type::Map(entry) => format!("map<{},{}>", hive_type(&entry[0].kind), hive_type(&entry[1].kind)),
        Type::TimestampNtz => "timestamp".into(),
        Type::Variant => "struct<metadata:binary,value:binary>".into(),
        scalar => scalar.to_string().to_lowercase(),
    }
}
