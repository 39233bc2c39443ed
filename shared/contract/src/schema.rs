//! The types that a Delta table can hold, and what landfall remembers about each column.

use std::fmt;

use serde_json::{Map, Value};

use crate::ddl::{scalar_name, spelled_name};

pub const METADATA_COLUMN: &str = "_metadata";

const SOURCE_NAME: &str = "landfall.sourceName";
const INFERRED: &str = "landfall.inferred";
const DERIVED: &str = "landfall.derived";

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Variant,
    Struct(Vec<Field>),
    /// Holds one field, `element`.
    Array(Box<Field>),
    /// Holds the fields `key` and `value`.
    Map(Box<[Field; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub kind: Type,
    pub nullable: bool,
    /// Delta's field metadata. Entries of other engines pass through untouched.
    pub metadata: Map<String, Value>,
}

impl Type {
    pub fn array(element: Type) -> Self {
        Self::Array(Box::new(Field::new("element", element)))
    }

    pub fn map(key: Type, value: Type) -> Self {
        Self::Map(Box::new([Field { nullable: false, ..Field::new("key", key) }, Field::new("value", value)]))
    }

    pub fn children(&self) -> &[Field] {
        match self {
            Self::Struct(fields) => fields,
            Self::Array(element) => std::slice::from_ref(element),
            Self::Map(entry) => &entry[..],
            _ => &[],
        }
    }

    pub fn children_mut(&mut self) -> &mut [Field] {
        match self {
            Self::Struct(fields) => fields,
            Self::Array(element) => std::slice::from_mut(element),
            Self::Map(entry) => &mut entry[..],
            _ => &mut [],
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::Array(_) | Self::Map(_))
    }

    /// Whether both are structs, both arrays, both maps, or the same scalar.
    pub fn same_sort(&self, other: &Type) -> bool {
        if self.is_nested() { std::mem::discriminant(self) == std::mem::discriminant(other) } else { self == other }
    }

    pub fn leaves(&self) -> usize {
        count_leaves(self.children()).max(1)
    }

    pub fn contains(&self, wanted: &Type) -> bool {
        self == wanted || self.children().iter().any(|child| child.kind.contains(wanted))
    }
}

impl Field {
    pub fn new(name: impl Into<String>, kind: Type) -> Self {
        Self { name: name.into(), kind, nullable: true, metadata: Map::new() }
    }

    /// The name that the field has in the source files.
    pub fn source_name(&self) -> &str {
        self.metadata.get(SOURCE_NAME).and_then(Value::as_str).unwrap_or(&self.name)
    }

    pub fn set_source_name(&mut self, source_name: &str) {
        if source_name != self.name {
            self.metadata.insert(SOURCE_NAME.into(), source_name.into());
        }
    }

    /// Whether landfall chose the type. Every other type counts as declared by the user.
    pub fn is_inferred(&self) -> bool {
        self.metadata.contains_key(INFERRED)
    }

    pub fn set_inferred(&mut self, inferred: bool) {
        self.set_flag(INFERRED, inferred);
    }

    /// Whether the values come from an expression rather than from the files.
    pub fn is_derived(&self) -> bool {
        self.metadata.contains_key(DERIVED)
    }

    pub fn set_derived(&mut self, derived: bool) {
        self.set_flag(DERIVED, derived);
    }

    fn set_flag(&mut self, flag: &str, on: bool) {
        if on {
            self.metadata.insert(flag.into(), true.into());
        } else {
            self.metadata.shift_remove(flag);
        }
    }
}

pub fn count_leaves(fields: &[Field]) -> usize {
    fields.iter().map(|field| field.kind.leaves()).sum()
}

/// Finds a column the way Delta compares names: in any letter case.
pub fn find_field(fields: &[Field], name: &str) -> Option<usize> {
    let (folded, is_ascii) = (|| name.chars().flat_map(char::to_lowercase), name.is_ascii());
    // A wide schema calls this for every pair of columns, and folding by Unicode's tables is twenty times slower.
    fields.iter().position(|field| match is_ascii && field.name.is_ascii() {
        true => field.name.eq_ignore_ascii_case(name),
        false => field.name.chars().flat_map(char::to_lowercase).eq(folded()),
    })
}

/// Writes the type as DDL.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(out, "DECIMAL({precision},{scale})"),
            Self::Array(element) => write!(out, "ARRAY<{}>", element.kind),
            Self::Map(entry) => write!(out, "MAP<{},{}>", entry[0].kind, entry[1].kind),
            Self::Struct(fields) => {
                let spelled = |field: &Field| format!("{}:{}", spelled_name(&field.name), field.kind);
                let fields: Vec<String> = fields.iter().map(spelled).collect();
                write!(out, "STRUCT<{}>", fields.join(","))
            }
            scalar => out.write_str(scalar_name(scalar)),
        }
    }
}
