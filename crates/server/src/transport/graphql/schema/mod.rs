//! The schema: a query or a mutation for each command, and one subscription.

mod events;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::LazyLock};

use async_graphql::{
    Value,
    dynamic::{
        self, Enum, EnumItem, FieldFuture, InputValue, Interface, InterfaceField, Object, Scalar, TypeRef, Union,
    },
};
use axum::http::Method;
use futures_util::stream;
use schemars::{JsonSchema, generate::SchemaSettings};
use throughline_core::{AgentEvent, ConversationId, SendStatus};

pub(super) use self::events::{INTERFACE, MERGED_REPLY, SUBSCRIPTION, TOOL_APPROVAL, UNION};
use super::types::{Field, JSON, LONG, Reader, Shape, Types, reference};
use crate::commands::{COMMANDS, Command};

pub(super) static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::derive);

pub(super) struct Schema {
    pub(super) types: Types,
    /// The union's member for each event `type`.
    pub(super) members: BTreeMap<String, String>,
    pub(super) roots: Vec<Root>,
    /// Validates and introspects. It resolves nothing else.
    pub(super) validator: dynamic::Schema,
}

/// A field of `Query` or `Mutation`.
pub(super) struct Root {
    pub(super) command: &'static Command,
    pub(super) field: Field,
    pub(super) arguments: Vec<Field>,
    /// The command answers with no fields. GraphQL has no such object, so it gives an [`Acknowledgement`].
    pub(super) is_silent: bool,
}

/// Proof that a command was carried out.
#[derive(serde::Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Acknowledgement {
    /// The conversation, if the command names one.
    pub(super) conversation_id: Option<ConversationId>,
    /// Always `accepted`.
    pub(super) status: SendStatus,
}

impl Schema {
    fn derive() -> Self {
        let mut types = Types::default();
        let (members, shared) = events::define(&mut types);
        let roots = Vec::from_iter(COMMANDS.iter().map(|command| root(command, &members["snapshot"], &mut types)));
        let validator = validator(&types, &members, &shared, &roots);
        Self { types, members, roots, validator }
    }

    /// Whether a fragment `on` this condition applies to an object of that type.
    pub(super) fn applies(&self, condition: &str, object: &str) -> bool {
        condition == object || [UNION, INTERFACE].contains(&condition) && is_member(&self.members, object)
    }

    pub(super) fn is_input_type(&self, name: &str) -> bool {
        let scalars = [TypeRef::STRING, TypeRef::ID, TypeRef::BOOLEAN, TypeRef::INT, TypeRef::FLOAT, JSON, LONG];
        scalars.contains(&name) || self.types.enums.contains_key(name)
    }
}

fn root(command: &'static Command, snapshot: &str, types: &mut Types) -> Root {
    let mut requests = SchemaSettings::draft2020_12().into_generator();
    let request = (command.request)(&mut requests).to_value();
    let mut arguments = Reader { definitions: requests.definitions(), types, is_input: true }.fields(&request);
    if command.is_on_conversation() {
        arguments.insert(0, Field::new("conversationId", Shape::required(TypeRef::ID), "The conversation."));
    }

    let mut responses = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut response = (command.response)(&mut responses).to_value();
    let is_silent = reference(&response).is_none();
    if is_silent {
        response = responses.subschema_for::<Acknowledgement>().to_value();
    }
    let shape = match reference(&response) {
        Some(name) if name == AgentEvent::schema_name() => Shape::required(snapshot),
        _ => Reader { definitions: responses.definitions(), types, is_input: false }.shape(&response),
    };
    // Nullable, so that one refusal does not void the answers beside it.
    let shape = Shape { is_nullable: true, ..shape };
    let mut name = pascal_case(command.name);
    name[..1].make_ascii_lowercase();
    Root { command, field: Field::new(&name, shape, &format!("{}.", command.summary)), arguments, is_silent }
}

fn validator(types: &Types, members: &BTreeMap<String, String>, shared: &[Field], roots: &[Root]) -> dynamic::Schema {
    let field = |Field { name, about, shape }: &Field| {
        dynamic::Field::new(name, shape.type_ref(), |_| FieldFuture::Value(None)).description(about)
    };
    let argument = |Field { name, about, shape }: &Field| InputValue::new(name, shape.type_ref()).description(about);
    let root_type = |name: &str, is_query: bool| {
        let roots = roots.iter().filter(|root| (root.command.method == Method::GET) == is_query);
        let fields =
            roots.map(|root| root.arguments.iter().map(argument).fold(field(&root.field), dynamic::Field::argument));
        fields.fold(Object::new(name), Object::field)
    };
    let subscription = dynamic::SubscriptionField::new(SUBSCRIPTION, TypeRef::named_nn(UNION), |_| {
        dynamic::SubscriptionFieldFuture::new(async { Ok(stream::empty::<async_graphql::Result<Value>>()) })
    });
    let subscription = subscription.description("The events of all the caller's conversations, new ones too.");
    let union = Union::new(UNION).description("Something that happened in a conversation.");
    let interface = Interface::new(INTERFACE).description("What every event has.");
    let shared = shared.iter().map(|one| InterfaceField::new(&one.name, one.shape.type_ref()).description(&one.about));

    let mut schema = dynamic::Schema::build("Query", Some("Mutation"), Some("Subscription"))
        // The server's own limits have been applied by then.
        .limit_recursive_depth(usize::MAX)
        .register(root_type("Query", true))
        .register(root_type("Mutation", false))
        .register(dynamic::Subscription::new("Subscription").field(subscription))
        .register(members.values().fold(union, Union::possible_type))
        .register(shared.fold(interface, Interface::field))
        .register(Scalar::new(JSON).description("Any JSON value."))
        .register(Scalar::new(LONG).description("A whole number that may not fit in 32 bits, sent as a JSON number."));
    for (name, described) in &types.objects {
        let object = described.value.iter().map(field).fold(Object::new(name), Object::field);
        let object = object.description(&described.about);
        schema = schema.register(if is_member(members, name) { object.implement(INTERFACE) } else { object });
    }
    for (name, described) in &types.enums {
        let items = described.value.iter().map(|item| EnumItem::new(&item.value).description(&item.about));
        schema = schema.register(Enum::new(name).description(&described.about).items(items));
    }
    schema.finish().expect("the wire types make a valid schema")
}

fn is_member(members: &BTreeMap<String, String>, object: &str) -> bool {
    members.values().any(|member| member == object)
}

fn pascal_case(snake_case: &str) -> String {
    snake_case.split('_').map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}
