//! What a selection takes from an object's JSON. Values are copied as text, and never decoded.

use std::collections::BTreeMap;

use async_graphql::{
    Positioned, Value, Variables,
    indexmap::IndexMap,
    parser::types::{Directive, ExecutableDocument, Field, Selection, SelectionSet},
};
use serde_json::value::RawValue;

use super::{
    errors::{Errors, invalid},
    limits::too_large,
    schema::{SCHEMA, TOOL_APPROVAL},
};

/// The selected fields of one type, in order.
pub(super) struct Plan {
    type_name: &'static str,
    picks: Vec<Pick>,
}

struct Pick {
    key: Box<str>,
    field: &'static str,
    /// For an object, or a list of them.
    inner: Option<Plan>,
}

/// Makes plans from a document that has passed validation.
pub(super) struct Planner<'a> {
    pub(super) document: &'a ExecutableDocument,
    pub(super) variables: &'a Variables,
    pub(super) max_aliases: usize,
}

/// The mentions of one field under one key, whose selections add up.
pub(super) type Mentions<'a> = Vec<&'a Positioned<Field>>;

impl<'a> Planner<'a> {
    pub(super) fn plan(&self, type_name: &'static str, mentions: &Mentions<'a>) -> Result<Plan, Errors> {
        let sets = mentions.iter().map(|field| &field.node.selection_set.node);
        let mut picks = Vec::new();
        for (key, mentions) in self.collect(type_name, sets)? {
            let name = mentions[0].node.name.node.as_str();
            let field = SCHEMA.types.objects[type_name].value.iter().find(|field| field.name == name);
            let object = field.map(|field| &field.shape.name).filter(|name| SCHEMA.types.objects.contains_key(*name));
            let inner = object.map(|object| self.plan(object, &mentions)).transpose()?;
            picks.push(Pick { key: key.into(), field: field.map_or("__typename", |field| &field.name), inner });
        }
        let (plan, limit) = (Plan { type_name, picks }, self.max_aliases);
        if plan.copies() > limit {
            return Err(too_large(format!("a value in `{type_name}` is selected under more than {limit} names")).into());
        }
        Ok(plan)
    }

    /// The specification's CollectFields: what applies to a type, by the key that it has in the result.
    pub(super) fn collect(
        &self,
        type_name: &str,
        sets: impl IntoIterator<Item = &'a SelectionSet>,
    ) -> Result<IndexMap<&'a str, Mentions<'a>>, Errors> {
        let mut fields = IndexMap::new();
        sets.into_iter().for_each(|set| self.gather(type_name, set, &mut fields));
        // The validator compares only mentions that share a type condition.
        for (key, mentions) in &fields {
            if let Some(other) = mentions.iter().find(|other| !is_same_field(&mentions[0].node, &other.node)) {
                return Err(invalid(
                    format!("`{key}` stands for different fields or arguments: use an alias"),
                    other.pos,
                ));
            }
        }
        Ok(fields)
    }

    fn gather(&self, type_name: &str, set: &'a SelectionSet, fields: &mut IndexMap<&'a str, Mentions<'a>>) {
        for selection in set.items.iter().filter(|selection| !self.is_skipped(selection.node.directives())) {
            let (condition, inner) = match &selection.node {
                Selection::Field(field) => {
                    fields.entry(field.node.response_key().node.as_str()).or_default().push(field);
                    continue;
                }
                Selection::InlineFragment(inline) => (inline.node.type_condition.as_ref(), &inline.node.selection_set),
                Selection::FragmentSpread(spread) => {
                    let fragment = &self.document.fragments[&spread.node.fragment_name.node].node;
                    (Some(&fragment.type_condition), &fragment.selection_set)
                }
            };
            if condition.is_none_or(|condition| SCHEMA.applies(&condition.node.on.node, type_name)) {
                self.gather(type_name, &inner.node, fields);
            }
        }
    }

    fn is_skipped(&self, directives: &[Positioned<Directive>]) -> bool {
        directives.iter().any(|directive| {
            let condition = directive.node.get_argument("if").map(|condition| condition.node.clone());
            let value =
                condition.and_then(|it| it.into_const_with(|name| self.variables.get(&name).cloned().ok_or(())).ok());
            matches!(
                (directive.node.name.node.as_str(), value == Some(Value::Boolean(true))),
                ("skip", true) | ("include", false)
            )
        })
    }
}

fn is_same_field(one: &Field, other: &Field) -> bool {
    one.name == other.name
        && one.arguments.len() == other.arguments.len()
        && one.arguments.iter().all(|(name, value)| other.get_argument(&name.node) == Some(value))
}

impl Plan {
    pub(super) fn selects(&self, field: &str) -> bool {
        self.picks.iter().any(|pick| pick.field == field)
    }

    /// How many times over the result can hold one value.
    fn copies(&self) -> usize {
        let mut copies = BTreeMap::<&str, usize>::new();
        for pick in &self.picks {
            *copies.entry(pick.field).or_default() += pick.inner.as_ref().map_or(1, Self::copies);
        }
        copies.into_values().max().unwrap_or(1)
    }

    /// Writes the selected part of the server's own JSON: an object of the plan's type, a list of them, or null.
    pub(super) fn write(&self, json: &str, out: &mut String) {
        if let Some(items) = json.starts_with('[').then(|| split::<Vec<&RawValue>>(json)) {
            return write_each(['[', ']'], items, out, |item, out| self.write(item.get(), out));
        }
        let Some(fields) = split::<Option<BTreeMap<&str, &RawValue>>>(json) else { return out.push_str("null") };
        let value = |name| fields.get(name).map_or("null", |value| value.get());
        write_each(['{', '}'], &self.picks, out, |Pick { key, field, inner }, out| {
            out.extend(["\"", key, "\":"]);
            match (*field, inner) {
                ("__typename", _) => out.extend(["\"", self.type_name, "\""]),
                (TOOL_APPROVAL, Some(inner)) => match value("pendingTools") {
                    "[]" => out.push_str("null"),
                    tools => inner.write(&format!(r#"{{"tools":{tools}}}"#), out),
                },
                (field, Some(inner)) => inner.write(value(field), out),
                (field, None) => out.push_str(value(field)),
            }
        });
    }
}

fn split<'a, T: serde::Deserialize<'a>>(json: &'a str) -> T {
    serde_json::from_str(json).expect("the schema is derived from the types that wrote this JSON")
}

fn write_each<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        write(item, out);
    }
    out.push(close);
}
