//! A table's `metaData` action, with its schema as landfall's own types.

use std::collections::BTreeMap;

use landfall_contract::{Field, Type};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

const PRIMITIVES: [(&str, Type); 13] = [
    ("boolean", Type::Boolean),
    ("byte", Type::Byte),
    ("short", Type::Short),
    ("integer", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("string", Type::String),
    ("binary", Type::Binary),
    ("date", Type::Date),
    ("timestamp", Type::Timestamp),
    ("timestamp_ntz", Type::TimestampNtz),
    ("variant", Type::Variant),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub id: String,
    pub fields: Vec<Field>,
    pub partition_by: Vec<String>,
    pub properties: BTreeMap<String, String>,
    /// The action as it was read, for the name, description and whatever else landfall leaves alone.
    action: Value,
}

impl Metadata {
    pub fn new(random: [u64; 2], now_ms: i64) -> Self {
        let id = uuid::Builder::from_random_bytes((u128::from(random[0]) << 64 | u128::from(random[1])).to_le_bytes())
            .into_uuid()
            .to_string();
        let action = json!({"id": id, "format": {"provider": "parquet", "options": {}}, "createdTime": now_ms});
        Self { id, fields: Vec::new(), partition_by: Vec::new(), properties: BTreeMap::new(), action }
    }

    pub(crate) fn from_action(action: Value) -> Option<Self> {
        let fields = parse_fields(action["schemaString"].as_str()?)?;
        let properties = action["configuration"].as_object().into_iter().flatten();
        Some(Self {
            id: action["id"].as_str()?.into(),
            fields,
            partition_by: serde_json::from_value(action["partitionColumns"].clone()).ok()?,
            properties: properties.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect(),
            action,
        })
    }

    pub(crate) fn to_action(&self) -> Value {
        let mut action = self.action.clone();
        action["schemaString"] = fields_json(&self.fields).into();
        action["partitionColumns"] = json!(self.partition_by);
        action["configuration"] = json!(self.properties);
        action
    }

    /// Whether both describe the table alike, however their actions were spelled.
    pub fn same_as(&self, other: &Self) -> bool {
        (&self.id, &self.fields, &self.partition_by, &self.properties)
            == (&other.id, &other.fields, &other.partition_by, &other.properties)
    }

    pub fn is_on(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// A property that holds fields, spelled as the schema is.
    pub fn fields_in(&self, property: &str) -> Vec<Field> {
        self.properties.get(property).and_then(|json| parse_fields(json)).unwrap_or_default()
    }

    pub fn set_fields_in(&mut self, property: String, fields: &[Field]) {
        self.properties.insert(property, fields_json(fields));
    }

    /// A property such as `interval 7 days`.
    pub(crate) fn duration_ms(&self, property: &str) -> Option<i64> {
        landfall_contract::parse_duration_ms(self.properties.get(property)?).ok()
    }

    /// Notes each widened type in its field's `delta.typeChanges`, as readers need for the older files.
    pub fn note_type_changes(&mut self, before: &[Field]) {
        note_changes(&mut self.fields, before);
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_action().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_action(Value::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("it is no metaData action"))
    }
}

fn note_changes(fields: &mut [Field], before: &[Field]) {
    for field in fields {
        let Some(old) = before.iter().find(|old| old.name == field.name) else { continue };
        let mut changes = Vec::new();
        find_changes(&mut field.kind, &old.kind, &[], &mut changes);
        if !changes.is_empty() {
            let earlier = old.metadata.get("delta.typeChanges").and_then(Value::as_array).cloned().unwrap_or_default();
            field.metadata.insert("delta.typeChanges".into(), [earlier, changes].concat().into());
        }
    }
}

fn find_changes(new: &mut Type, old: &Type, path: &[&str], changes: &mut Vec<Value>) {
    match new {
        Type::Struct(fields) => note_changes(fields, old.children()),
        Type::Array(_) | Type::Map(_) => {
            for (new, old) in new.children_mut().iter_mut().zip(old.children()) {
                find_changes(&mut new.kind, &old.kind, &[path, &[&old.name]].concat(), changes);
            }
        }
        _ if new == old => {}
        _ => {
            let mut change = json!({"fromType": type_json(old), "toType": type_json(new)});
            if !path.is_empty() {
                change["fieldPath"] = path.join(".").into();
            }
            changes.push(change);
        }
    }
}

fn fields_json(fields: &[Field]) -> String {
    type_json(&Type::Struct(fields.to_vec())).to_string()
}

fn parse_fields(json: &str) -> Option<Vec<Field>> {
    let Type::Struct(fields) = parse_type(&serde_json::from_str(json).ok()?)? else { return None };
    Some(fields)
}

fn type_json(kind: &Type) -> Value {
    match kind {
        Type::Decimal { precision, scale } => format!("decimal({precision},{scale})").into(),
        Type::Struct(fields) => {
            let field = |field: &Field| json!({"name": field.name, "type": type_json(&field.kind), "nullable": field.nullable, "metadata": field.metadata});
            json!({"type": "struct", "fields": fields.iter().map(field).collect::<Vec<_>>()})
        }
        Type::Array(element) => {
            json!({"type": "array", "elementType": type_json(&element.kind), "containsNull": element.nullable})
        }
        Type::Map(entry) => {
            json!({"type": "map", "keyType": type_json(&entry[0].kind), "valueType": type_json(&entry[1].kind), "valueContainsNull": entry[1].nullable})
        }
        primitive => json!(PRIMITIVES.iter().find(|(_, known)| known == primitive).map(|(name, _)| name)),
    }
}

fn parse_type(value: &Value) -> Option<Type> {
    if let Some(name) = value.as_str() {
        if let Some((precision, scale)) =
            name.strip_prefix("decimal(").and_then(|sizes| sizes.strip_suffix(')')?.split_once(','))
        {
            return Some(Type::Decimal {
                precision: precision.trim().parse().ok()?,
                scale: scale.trim().parse().ok()?,
            });
        }
        return PRIMITIVES.iter().find(|(known, _)| *known == name).map(|(_, kind)| kind.clone());
    }
    let field = |name: &str, kind: &Value, nullable: &Value| {
        Some(Field { nullable: nullable.as_bool()?, ..Field::new(name, parse_type(kind)?) })
    };
    Some(match value["type"].as_str()? {
        "array" => Type::Array(Box::new(field("element", &value["elementType"], &value["containsNull"])?)),
        "map" => Type::Map(Box::new([
            field("key", &value["keyType"], &false.into())?,
            field("value", &value["valueType"], &value["valueContainsNull"])?,
        ])),
        "struct" => {
            let member = |member: &Value| {
                let metadata = member["metadata"].as_object().cloned().unwrap_or_default();
                Some(Field { metadata, ..field(member["name"].as_str()?, &member["type"], &member["nullable"])? })
            };
            Type::Struct(value["fields"].as_array()?.iter().map(member).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
