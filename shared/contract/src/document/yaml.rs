//! YAML text to a tree in which a plain number keeps its spelling, since `007` and `1.10` are often names or codes.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::Refusal;

pub(crate) fn read(text: &str) -> Result<Value, Refusal> {
    // YAML 1.1 would read the values `NO`, `off` and `y` as booleans.
    let strict = || {
        let budget = serde_saphyr::budget! { max_events: 100_000 };
        serde_saphyr::options! { strict_booleans: true, with_snippet: false, budget: budget }
    };
    let text = text.trim_start_matches('\u{feff}');
    let mut tree = serde_saphyr::from_str_with_options(text, strict())
        .map_err(|error| Refusal::new(format!("the contract is not valid YAML: {error}"), "correct that line"))?;
    // This fails only at a number with a tag such as `!!int`, which is then a number on purpose.
    let _ = serde_saphyr::with_deserializer_from_str_with_options(text, strict(), |yaml| {
        Respell(&mut tree).deserialize(yaml)
    });
    Ok(tree)
}

/// Walks the text a second time, and asks for a string wherever the tree has a number.
struct Respell<'a>(&'a mut Value);

impl<'de> DeserializeSeed<'de> for Respell<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        match self.0 {
            Value::Number(_) => String::deserialize(yaml).map(|written| {
                if written.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte)) {
                    *self.0 = written.into();
                }
            }),
            Value::Array(_) | Value::Object(_) => yaml.deserialize_any(self),
            _ => IgnoredAny::deserialize(yaml).map(drop),
        }
    }
}

impl<'de> Visitor<'de> for Respell<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("what the first reading found")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for item in self.0.as_array_mut().into_iter().flatten() {
            items.next_element_seed(Respell(item))?;
        }
        items.next_element::<IgnoredAny>().map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            // In SQL a number's spelling decides its type, which is then the table's.
            let value = self.0.get_mut(&key).filter(|_| !["derived_columns", "derive"].contains(&key.as_str()));
            entries.next_value_seed(Respell(value.unwrap_or(&mut Value::Null)))?;
        }
        Ok(())
    }
}
