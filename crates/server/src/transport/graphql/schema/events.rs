//! The union of events, and the few fields that only GraphQL has.

use std::collections::BTreeMap;

use async_graphql::dynamic::TypeRef;
use schemars::{JsonSchema, generate::SchemaSettings};
use throughline_core::AgentEvent;

use super::pascal_case;
use crate::transport::graphql::types::{Described, Field, JSON, LONG, Reader, Shape, Types, about, items};

pub(crate) const SUBSCRIPTION: &str = "subscribeAgentEvents";
pub(crate) const UNION: &str = "AgentConversationEvent";
pub(crate) const INTERFACE: &str = "AgentEvent";
pub(crate) const MERGED_REPLY: &str = "streamingDelta";
pub(crate) const TOOL_APPROVAL: &str = "toolApproval";

/// Defines a type for each event. Gives its name by the event's `type`, and the fields that all of them share.
pub(super) fn define(types: &mut Types) -> (BTreeMap<String, String>, Vec<Field>) {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let event = AgentEvent::json_schema(&mut generator).to_value();
    let mut reader = Reader { definitions: generator.definitions(), types, is_input: false };
    let mut shared = vec![Field::new("type", Shape::required(TypeRef::STRING), "Its name in the JSON protocol.")];
    shared.extend(reader.fields(&event));

    let (mut members, mut objects) = (BTreeMap::new(), BTreeMap::new());
    for variant in items(&event["oneOf"]) {
        let kind = variant["properties"]["type"]["const"].as_str().expect("each event is tagged with its type");
        let own = reader.fields(variant).into_iter().filter(|field| field.name != "type");
        let mut fields = Vec::from_iter(shared.iter().cloned().chain(own));
        add_prompt_fields(&mut fields, reader.types);
        if kind == "streaming_delta" {
            add_merged_reply(&mut fields, reader.types);
        }
        let name = format!("Agent{}Event", pascal_case(kind));
        objects.insert(name.clone(), Described { about: about(variant), value: fields });
        members.insert(kind.to_owned(), name);
    }
    reconcile(objects.values_mut().flat_map(|object| &mut object.value), types);
    types.objects.extend(objects);
    (members, shared)
}

fn add_prompt_fields(fields: &mut Vec<Field>, types: &mut Types) {
    let Some(pending) = fields.iter().find(|field| field.name == "pendingTools") else { return };
    let value = vec![Field { name: "tools".into(), ..pending.clone() }];
    types.objects.insert("ToolApproval".into(), Described { about: "A request for approval.".into(), value });
    let about = "The calls that wait for a decision, or null if none does.";
    fields.push(Field::new(TOOL_APPROVAL, Shape::optional("ToolApproval"), about));
    for raw in fields.iter_mut().filter(|field| field.name == "interruptData") {
        raw.shape = Shape::optional(JSON);
    }
    types.objects.remove("Interrupt");
}

fn add_merged_reply(fields: &mut Vec<Field>, types: &mut Types) {
    let value = vec![
        Field::new("role", Shape::required("Role"), "Always `assistant`."),
        Field::new("content", Shape::required(TypeRef::STRING), "The text so far."),
        Field::new("toolCalls", Shape { is_list: true, ..Shape::required("ToolCall") }, "The calls so far."),
    ];
    types.objects.insert("StreamingDelta".into(), Described { about: "The whole reply so far.".into(), value });
    let about =
        "The whole reply so far. Selecting it lets one delta stand for several, and repeats it after each tool event.";
    fields.push(Field::new(MERGED_REPLY, Shape::optional("StreamingDelta"), about));
    fields.push(Field::new(
        "fromSeq",
        Shape::optional(LONG),
        "The first `seq` that it stands for, if there are several.",
    ));
}

/// Gives fields of one name one type. GraphQL forbids selecting them together otherwise, even on different members.
fn reconcile<'a>(fields: impl Iterator<Item = &'a mut Field>, types: &Types) {
    let mut namesakes = BTreeMap::<String, Vec<&mut Field>>::new();
    fields.for_each(|field| namesakes.entry(field.name.clone()).or_default().push(field));
    for fields in namesakes.into_values() {
        let is_nullable = fields.iter().any(|field| field.shape.is_nullable);
        let is_disputed = fields.iter().any(|field| field.shape.name != fields[0].shape.name);
        for field in fields {
            field.shape.is_nullable = is_nullable;
            if is_disputed && types.enums.contains_key(&field.shape.name) {
                let enumeration = std::mem::replace(&mut field.shape.name, TypeRef::STRING.into());
                field.about += &format!(" A value of `{enumeration}`.");
            }
        }
    }
}
