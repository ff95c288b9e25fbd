//! An operation's variables, and the arguments that they fill in.

use async_graphql::{
    Variables,
    parser::types::{BaseType, ExecutableDocument, Field, OperationDefinition, Type},
};
use serde_json::{Value, json};
use throughline_core::{JsonObject, Refusal, RefusalCode, parse_json};

use super::{
    errors::{Errors, invalid},
    schema::{Root, SCHEMA},
};
use crate::{ServerOptions, fields};

/// The validator panics on a default for a list of a type that it does not know.
pub(super) fn check_variable_types(document: &ExecutableDocument) -> Result<(), Errors> {
    fn innermost(declared: &Type) -> &str {
        match &declared.base {
            BaseType::Named(name) => name,
            BaseType::List(item) => innermost(item),
        }
    }
    let definitions = document.operations.iter().flat_map(|(_, operation)| &operation.node.variable_definitions);
    let mut types = definitions.map(|definition| (innermost(&definition.node.var_type.node), definition.pos));
    let unknown = types.find(|(name, _)| !SCHEMA.is_input_type(name));
    unknown.map_or(Ok(()), |(name, location)| Err(invalid(format!("there is no input type `{name}`"), location)))
}

/// The operation's variables. A required one must be there even for an optional argument, such as `cancel`'s `runId`.
pub(super) fn with_defaults(operation: &OperationDefinition, mut given: Variables) -> Result<Variables, Errors> {
    let mut variables = Variables::default();
    for definition in &operation.variable_definitions {
        let (name, declared) = (&definition.node.name.node, &definition.node.var_type.node);
        match given.remove(name).or_else(|| definition.node.default_value.clone().map(|default| default.node)) {
            None | Some(async_graphql::Value::Null) if !declared.nullable => {
                return Err(invalid(
                    format!("the variable `${name}` of type `{declared}` needs a value"),
                    definition.pos,
                ));
            }
            value => variables.extend(value.map(|value| (name.clone(), value))),
        }
    }
    Ok(variables)
}

/// The command's fields. An argument whose variable has no value is left out, which differs from null.
pub(super) fn arguments(
    root: &Root,
    field: &Field,
    variables: &Variables,
    options: &ServerOptions,
) -> Result<JsonObject, Refusal> {
    let mut arguments = JsonObject::new();
    for argument in &root.arguments {
        let Some(given) = field.get_argument(&argument.name) else { continue };
        let mut lacks_variable = false;
        let Ok(value) = given.node.clone().into_const_with(|name| {
            lacks_variable |= !variables.contains_key(&name);
            Ok::<_, std::convert::Infallible>(variables.get(&name).cloned().unwrap_or_default())
        });
        let value = match json!(value) {
            Value::Null if lacks_variable => continue,
            // The specification's two coercions.
            Value::Number(number) if argument.shape.name == "ID" => number.to_string().into(),
            item if argument.shape.is_list && !item.is_array() && !item.is_null() => Value::Array(vec![item]),
            value => value,
        };
        arguments.insert(argument.name.clone(), value);
    }
    // A variable inside a literal is deeper than either was in the request.
    let checked = parse_json(Value::Object(arguments).to_string().as_bytes(), options.json_depth);
    fields::object(checked.map_err(|error| RefusalCode::Malformed.because(format!("an argument is refused: {error}")))?)
}
