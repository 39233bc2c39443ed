//! How a table's data columns follow the contract and the data: names, hints, new fields and wider types.

use landfall_contract::options::Evolution;
use landfall_contract::{Contract, Field, Format, Refusal, Type, count_leaves, find_field};

use super::shape::{Shape, kind};
use super::widen::{can_widen, widened, widest};

pub struct Evolver<'a> {
    contract: &'a Contract,
    /// The top-level source names that `select_columns` keeps, in lower case.
    pub(crate) wanted: Option<Vec<String>>,
    /// Whether an existing column may take a wider type.
    pub widens: bool,
    /// Whether a declared type replaces the one that a column has, as in `schema --alter`.
    pub retypes: bool,
    /// Paths of source names, in lower case, that must not become columns.
    pub blocked: Vec<Vec<String>>,
}

impl<'a> Evolver<'a> {
    /// `referenced` are the columns that expressions read, which are decoded even if they are not selected.
    pub fn new(contract: &'a Contract, referenced: &[String]) -> Self {
        let shaping = &contract.shaping;
        let wanted = (!shaping.select.is_empty()).then(|| {
            let named: Vec<String> = shaping.select.iter().chain(referenced).map(|name| name.to_lowercase()).collect();
            let mapped = shaping.mapping.iter().filter(|(_, column)| named.contains(&column.to_lowercase()));
            mapped.map(|(source, _)| source.to_lowercase()).chain(named.iter().cloned()).collect()
        });
        Self { contract, wanted, widens: false, retypes: false, blocked: Vec::new() }
    }

    /// Adds the columns that the contract declares, and refuses one that the table has with another type.
    pub fn declare(&self, fields: &mut Vec<Field>) -> Result<(), Refusal> {
        let options = &self.contract.options;
        let fixed = match self.contract.format {
            Format::Text if options.schema.is_none() => "value STRING",
            Format::BinaryFile => "path STRING, modificationTime TIMESTAMP, length BIGINT, content BINARY",
            _ => "",
        };
        let mut declared = landfall_contract::ddl::parse_schema(fixed).unwrap_or_default();
        declared.extend(options.variant_column.iter().map(|name| Field::new(name, Type::Variant)));
        declared.extend(options.schema.iter().flatten().cloned());
        declared.iter().try_for_each(|field| self.merge(fields, &[], field))
    }

    /// Adds the hinted fields and listed folders that no record has shown yet.
    pub fn add_promised(&self, fields: &mut Vec<Field>) -> Result<(), Refusal> {
        let options = &self.contract.options;
        for hint in options
            .hints
            .iter()
            .filter(|hint| options.schema.as_ref().is_none_or(|schema| find_field(schema, &hint.path[0]).is_none()))
        {
            self.merge_path(fields, &hint.path, &hint.field)?;
        }
        let mut folders = Shape::default();
        options.partition_columns.iter().flatten().for_each(|name| folders.add(name, &Shape::default()));
        self.grow(fields, &folders);
        Ok(())
    }

    /// Declares `leaf` at a path of names, making the structs, arrays and maps that lead there.
    pub fn merge_path(&self, fields: &mut Vec<Field>, path: &[String], leaf: &Field) -> Result<(), Refusal> {
        let mut existing: Vec<Option<&Field>> = Vec::new();
        for name in path {
            let siblings =
                existing.last().map_or(Some(&fields[..]), |parent| parent.map(|parent| parent.kind.children()));
            existing.push(siblings.and_then(|siblings| position(siblings, name, true).map(|at| &siblings[at])));
        }
        let source_name = |at: usize| existing[at].map_or(&path[at][..], Field::source_name).to_string();
        let mut field = Field { name: source_name(path.len() - 1), ..leaf.clone() };
        for at in (0..path.len() - 1).rev() {
            let known = existing[at].map(|parent| &parent.kind);
            let side = |index: usize| {
                known.and_then(|map| map.children().get(index)).map_or(Type::String, |side| side.kind.clone())
            };
            let kind = match (known, field.name.as_str()) {
                (None | Some(Type::Array(_)), "element") => Type::array(field.kind),
                (Some(Type::Map(_)), "key") => Type::map(field.kind, side(1)),
                (Some(Type::Map(_)), "value") => Type::map(side(0), field.kind),
                _ => Type::Struct(vec![field]),
            };
            field = Field::new(source_name(at), kind);
        }
        self.merge(fields, &[], &field)
    }

    fn merge(&self, fields: &mut Vec<Field>, parent: &[String], declared: &Field) -> Result<(), Refusal> {
        let path = [parent, std::slice::from_ref(&declared.name)].concat();
        if parent.is_empty()
            && (self.contract.options.is_own_column(&declared.name) || !self.wants(declared.source_name()))
        {
            return Ok(());
        }
        let at = position(fields, declared.source_name(), false).unwrap_or_else(|| {
            let hollow = hollowed(&declared.kind);
            let mut field = self.named(fields, declared.source_name(), hollow, parent.is_empty());
            field.metadata.extend(declared.metadata.clone());
            fields.push(field);
            fields.len() - 1
        });
        if self.retypes && !declared.kind.is_nested() {
            fields[at].set_inferred(false);
            // Every file that stores the column is rewritten with the new type.
            fields[at].metadata.shift_remove("delta.typeChanges");
        }
        self.merge_type(&mut fields[at].kind, &path, &declared.kind)
    }

    fn merge_type(&self, kind: &mut Type, path: &[String], declared: &Type) -> Result<(), Refusal> {
        match kind {
            _ if self.retypes && !kind.same_sort(declared) => {
                *kind = hollowed(declared);
                self.merge_type(kind, path, declared)
            }
            _ if !kind.same_sort(declared) => {
                if self.widens && can_widen(kind, declared) {
                    *kind = declared.clone();
                } else if !can_widen(declared, kind) {
                    let name = path.join(".");
                    return Err(Refusal::new(
                        format!("the contract gives `{name}` the type {declared}, but the table has it as {kind}"),
                        format!(
                            "give it that type in the contract, or change the table with `landfall schema STREAM --alter \"{name} {declared}\"`"
                        ),
                    ));
                }
                Ok(())
            }
            Type::Struct(fields) => declared.children().iter().try_for_each(|child| self.merge(fields, path, child)),
            _ => kind.children_mut().iter_mut().zip(declared.children()).try_for_each(|(ours, theirs)| {
                self.merge_type(&mut ours.kind, &[path, std::slice::from_ref(&ours.name)].concat(), &theirs.kind)
            }),
        }
    }

    /// Adds a column for each field of `shape` that has none, at any depth, and widens where that is allowed.
    pub fn grow(&self, fields: &mut Vec<Field>, shape: &Shape) {
        let mut room = self.contract.options.max_schema_columns.saturating_sub(count_leaves(fields));
        self.grow_fields(fields, shape, &mut Vec::new(), &mut room);
    }

    fn grow_fields(&self, fields: &mut Vec<Field>, shape: &Shape, path: &mut Vec<String>, room: &mut usize) {
        let known: foldhash::HashMap<String, usize> =
            fields.iter().enumerate().rev().map(|(at, field)| (field.source_name().to_lowercase(), at)).collect();
        // XML text beside attributes or children needs a field of its own.
        let text = (self.is_xml() && !path.is_empty() && shape.kinds & !(kind::OBJECT | kind::ARRAY) != 0).then(|| {
            let (tag, mut text) = (&self.contract.options.xml.value_tag, Shape::default());
            text.kinds = shape.kinds & !(kind::OBJECT | kind::ARRAY);
            shape.field(tag).iter().for_each(|more| text.merge(more, usize::MAX));
            (tag.clone(), text)
        });
        let others = shape.fields.iter().filter(|(name, _)| text.as_ref().is_none_or(|(tag, _)| tag != name));
        for (name, inner) in others.chain(&text) {
            path.push(name.to_lowercase());
            match known.get(&path[path.len() - 1]) {
                Some(at) => self.grow_type(&mut fields[*at].kind, inner, path, room),
                None if *room == 0 || self.blocked.contains(path) || (path.len() == 1 && !self.wants(name)) => {}
                None => {
                    let hint = self.hints_below(path).find(|(rest, _)| rest.is_empty()).map(|(_, field)| field);
                    let inferred = hint.is_none()
                        && self.hints_below(path).all(|(rest, _)| rest.iter().any(|name| name != "element"));
                    let kind = self.new_type(inner, path, room, true);
                    let hinted_name =
                        hint.map(|hint| &hint.name).filter(|hinted| hinted.to_lowercase() == name.to_lowercase());
                    let mut field = self.named(fields, hinted_name.unwrap_or(name), kind, path.len() == 1);
                    field.set_inferred(inferred);
                    fields.push(field);
                }
            }
            path.pop();
        }
    }

    fn grow_type(&self, of: &mut Type, shape: &Shape, path: &mut Vec<String>, room: &mut usize) {
        let (child, inner) = match of {
            Type::Struct(_) if shape.kinds & kind::MAP != 0 => return,
            Type::Struct(fields) => return self.grow_fields(fields, shape, path, room),
            Type::Array(element) => (&mut **element, self.element_of(shape)),
            Type::Map(entry) => (&mut entry[1], values_of(shape)),
            scalar => {
                if let Some(wider) = self.widens.then(|| widened(scalar, shape)).flatten() {
                    *scalar = wider;
                }
                return;
            }
        };
        path.push(child.name.clone());
        self.grow_type(&mut child.kind, &inner, path, room);
        path.pop();
    }

    /// `may_repeat` is false for the element of an XML array, whose shape is the array's own.
    fn new_type(&self, shape: &Shape, path: &mut Vec<String>, room: &mut usize, may_repeat: bool) -> Type {
        let options = &self.contract.options;
        let exact = self.hints_below(path).find(|(rest, _)| rest.is_empty());
        if let Some((_, hint)) = exact {
            let mut hinted = hollowed(&hint.kind);
            self.merge_type(&mut hinted, path, &hint.kind).expect("a type agrees with itself");
            *room = room.saturating_sub(hinted.leaves());
            if hinted.is_nested() && options.evolution.adds_columns() {
                self.grow_type(&mut hinted, shape, path, room);
            }
            return hinted;
        }
        let step = self.hints_below(path).map(|(rest, _)| rest[0].to_lowercase()).next();
        let kinds = if may_repeat { shape.kinds } else { shape.kinds & !kind::ARRAY };
        let infers = (options.infer_types || self.contract.format.is_typed()) && shape.natives.is_empty();
        let is = |container: u16| infers && (kinds == container || (self.is_xml() && kinds & container != 0));
        let mut child = |name: &str, shape: &Shape, may_repeat: bool| {
            path.push(name.into());
            let kind = self.new_type(shape, path, room, may_repeat);
            path.pop();
            kind
        };
        let hinted_map = step.as_deref() == Some("key") && shape.field("key").is_none()
            || step.as_deref() == Some("value") && shape.field("value").is_none() && !shape.is_empty();
        if is(kind::MAP) || hinted_map {
            let key = child("key", shape.field("key").unwrap_or(&Shape::default()), true);
            return Type::map(key, child("value", &values_of(shape), true));
        }
        if step.as_deref() == Some("element") || (step.is_none() && is(kind::ARRAY)) {
            return Type::array(child("element", &self.element_of(shape), !self.is_xml()));
        }
        if step.is_some() || is(kind::OBJECT) {
            let mut fields = Vec::new();
            self.grow_fields(&mut fields, shape, path, room);
            // Hinted fields that no record has shown are added afterwards.
            if !fields.is_empty() || step.is_some() {
                return Type::Struct(fields);
            }
        }
        *room = room.saturating_sub(1);
        self.scalar_type(shape, kinds)
    }

    fn scalar_type(&self, shape: &Shape, kinds: u16) -> Type {
        let options = &self.contract.options;
        if let (Some((first, rest)), 0) = (shape.natives.split_first(), kinds) {
            return match rest.iter().try_fold(first.clone(), |wide, next| widest(&wide, next)).unwrap_or(Type::String) {
                Type::Byte | Type::Short | Type::Int
                    if options.evolution == Evolution::AddNewColumnsWithTypeWidening =>
                {
                    Type::Long
                }
                Type::Float if options.evolution == Evolution::AddNewColumnsWithTypeWidening => Type::Double,
                native => native,
            };
        }
        let only = |allowed: u16| kinds != 0 && kinds & !allowed == 0;
        match kinds {
            _ if !options.infer_types || options.primitives_as_string || !shape.natives.is_empty() => Type::String,
            kind::BOOLEAN => Type::Boolean,
            kind::WHOLE => Type::Long,
            kind::DATE => Type::Date,
            _ if only(kind::WHOLE | kind::FRACTION) => Type::Double,
            _ if only(kind::DATE | kind::TIMESTAMP) => Type::Timestamp,
            _ => Type::String,
        }
    }

    /// The hints at or below a path, each with the rest of its own path.
    fn hints_below<'b>(&self, path: &'b [String]) -> impl Iterator<Item = (&'a [String], &'a Field)> + use<'a, 'b> {
        let contract = self.contract;
        contract.options.hints.iter().filter_map(move |hint| {
            let same = |(hinted, name): (&String, &String)| {
                let maps_to_it =
                    |(source, column): &(String, String)| source.to_lowercase() == *name && column == hinted;
                [name.clone(), clean(name)].contains(&hinted.to_lowercase())
                    || contract.shaping.mapping.iter().any(maps_to_it)
            };
            Some((hint.path.get(path.len()..).filter(|_| hint.path.iter().zip(path).all(same))?, &hint.field))
        })
    }

    fn element_of(&self, shape: &Shape) -> Shape {
        if self.is_xml() { shape.clone() } else { shape.element.as_deref().cloned().unwrap_or_default() }
    }

    /// A field whose name Delta accepts and no sibling has.
    fn named(&self, siblings: &[Field], source_name: &str, kind: Type, top_level: bool) -> Field {
        let mapping = self.contract.shaping.mapping.iter().filter(|_| top_level);
        let mapped = mapping.clone().find(|(source, _)| source.to_lowercase() == source_name.to_lowercase());
        let base = mapped.map_or_else(|| clean(source_name), |(_, column)| column.clone());
        let reserved = |name: &str| {
            top_level
                && (self.contract.options.is_own_column(name)
                    || (mapped.is_none() && mapping.clone().any(|(_, column)| column.eq_ignore_ascii_case(name))))
        };
        let mut names = std::iter::once(base.clone()).chain((2..).map(|number| format!("{base}_{number}")));
        let name = names.find(|name| find_field(siblings, name).is_none() && !reserved(name)).unwrap_or_default();
        let mut field = Field::new(name, kind);
        field.set_source_name(source_name);
        field
    }

    /// Whether `select_columns` lets a top-level field be decoded.
    pub fn wants(&self, source_name: &str) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| is_wanted(wanted, source_name))
    }

    fn is_xml(&self) -> bool {
        self.contract.format == Format::Xml
    }
}

pub(crate) fn is_wanted(wanted: &[String], source_name: &str) -> bool {
    let name = source_name.to_lowercase();
    wanted.contains(&name) || wanted.contains(&clean(&name))
}

/// Spark refuses these characters in a table without column mapping.
fn clean(name: &str) -> String {
    if name.is_empty() { "_".into() } else { name.replace(|c: char| c.is_control() || " ,;{}()=".contains(c), "_") }
}

fn position(fields: &[Field], name: &str, or_column_name: bool) -> Option<usize> {
    let folded = name.to_lowercase();
    let by_source = fields.iter().position(|field| field.source_name().to_lowercase() == folded);
    by_source.or_else(|| find_field(fields, name).filter(|_| or_column_name))
}

/// The type with its structs emptied, so that merging it in names their fields.
fn hollowed(of: &Type) -> Type {
    let mut hollow = if matches!(of, Type::Struct(_)) { Type::Struct(Vec::new()) } else { of.clone() };
    hollow.children_mut().iter_mut().for_each(|child| child.kind = hollowed(&child.kind));
    hollow
}

/// The shape of a map's values, or of all the members of an object that is read as a map.
fn values_of(shape: &Shape) -> Shape {
    let mut values = Shape::default();
    let members = shape.fields.iter().filter(|(name, _)| shape.kinds & kind::MAP == 0 || name == "value");
    members.for_each(|(_, member)| values.merge(member, usize::MAX));
    values
}
