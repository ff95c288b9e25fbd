//! Tool schemas in a shape that every provider takes.
//!
//! The result only guides the model, and may allow more than the original, which arguments are checked against.

use serde_json::{Value, json};
use throughline_core::JsonObject;

/// What OpenAI or Anthropic refuses at the root, or Gemini does not know.
const NOT_AT_ROOT: [&str; 8] = ["$schema", "$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"];
/// More alternatives than a real schema has. It also ends a cycle of references.
const MAX_BRANCHES: usize = 256;

/// The schema with a root that is a plain object with `properties`, and with `items` on every array.
pub(super) fn portable(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.retain(|keyword, _| !NOT_AT_ROOT.contains(&&**keyword));
    let mut flat = Flattened::default();
    flat.add(schema, schema, true);

    let one_or_any = |mut choices: Vec<&Value>| match choices.len() {
        1 => choices.remove(0).clone(),
        _ => json!({"anyOf": choices}),
    };
    let properties = flat.properties.into_iter().map(|(name, choices)| (name.to_owned(), one_or_any(choices)));
    root.insert("type".into(), "object".into());
    root.insert("properties".into(), properties.collect::<JsonObject>().into());
    if !flat.required.is_empty() {
        root.insert("required".into(), json!(flat.required));
    }
    let mut root = Value::Object(root);
    complete(&mut root);
    root
}

/// The properties of a root and of all the branches that it combines.
#[derive(Default)]
struct Flattened<'a> {
    properties: Vec<(&'a str, Vec<&'a Value>)>,
    required: Vec<&'a Value>,
    branches: usize,
}

impl<'a> Flattened<'a> {
    fn add(&mut self, root: &'a Value, branch: &'a Value, always_applies: bool) {
        self.branches += 1;
        if self.branches > MAX_BRANCHES {
            return;
        }
        for (name, schema) in branch["properties"].as_object().into_iter().flatten() {
            match self.properties.iter_mut().find(|(known, _)| known == name) {
                Some((_, choices)) if choices.contains(&schema) => {}
                Some((_, choices)) => choices.push(schema),
                None => self.properties.push((name, vec![schema])),
            }
        }
        let list = |keyword: &str| branch[keyword].as_array().into_iter().flatten();
        for name in list("required").filter(|_| always_applies) {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
        let target = branch["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        target.into_iter().chain(list("allOf")).for_each(|part| self.add(root, part, always_applies));
        list("anyOf").chain(list("oneOf")).for_each(|choice| self.add(root, choice, false));
    }
}

/// Spells out what JSON Schema leaves implied and providers do not: `true` as a schema, and an array's `items`.
fn complete(schema: &mut Value) {
    if *schema == true {
        *schema = json!({});
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    let is_array =
        |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
    if keywords.get("type").is_some_and(is_array) {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in keywords {
        match (&**keyword, value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().for_each(complete),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().for_each(complete),
            ("items", inner) | ("additionalProperties", inner @ Value::Object(_)) => complete(inner),
            _ => {}
        }
    }
}
