//! JSON Schemas of tools' arguments.

use jsonschema::Validator;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;
use throughline_core::JsonObject;

/// How many faults a model is told of at once.
const MAX_FAULTS: usize = 8;

/// A compiled JSON Schema. A `$ref` to anything outside it is an error, and is never fetched.
#[derive(Debug)]
pub struct Schema(Validator);

impl Schema {
    /// Compiles a schema. The error says what is wrong with it.
    pub fn new(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| error.to_string())
    }

    /// Compiles the schema of a tool's arguments, which providers need to be an object.
    pub fn of_arguments(schema: &Value) -> Result<Self, String> {
        if schema["type"] == "object" { Self::new(schema) } else { Err("its `type` must be \"object\"".into()) }
    }

    /// Checks arguments. The error names each fault with its place.
    pub fn check(&self, arguments: &JsonObject) -> Result<(), String> {
        let arguments = Value::Object(arguments.clone());
        let faults =
            self.0.iter_errors(&arguments).take(MAX_FAULTS).map(|fault| match fault.instance_path().to_string() {
                place if place.is_empty() => fault.to_string(),
                place => format!("at {place}, {fault}"),
            });
        match Vec::from_iter(faults).join("; ") {
            faults if faults.is_empty() => Ok(()),
            faults => Err(format!("the arguments are invalid: {faults}")),
        }
    }
}

/// Nested types are written in place, since small models and some providers do not follow `$ref`.
pub(super) fn derive<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    schema.to_value()
}
