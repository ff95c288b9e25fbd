//! A tool's result as the text that a model reads.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

pub(crate) const EMPTY: &str = "The tool gave no content.";

pub(crate) fn text_of(result: &CallToolResult) -> String {
    let mut parts = Vec::from_iter(result.content.iter().map(describe).filter(|part| !part.is_empty()));
    if let Some(structured) = &result.structured_content
        && !parts.iter().any(|part| repeats(part, structured))
    {
        parts.push(structured.to_string());
    }
    if parts.is_empty() { EMPTY.into() } else { parts.join("\n") }
}

/// The specification has servers give structured content as text too, and many wrap a bare value in one field.
fn repeats(text: &str, structured: &Value) -> bool {
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    let parsed = serde_json::from_str::<Value>(text).ok();
    [Some(structured), wrapped].into_iter().flatten().any(|value| value == text || parsed.as_ref() == Some(value))
}

fn describe(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Image(block) => binary("An image", Some(&block.mime_type), &block.data),
        ContentBlock::Audio(block) => binary("Audio", Some(&block.mime_type), &block.data),
        ContentBlock::ResourceLink(link) => {
            let description = link.description.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
            format!("[A link to {}, {}{description}]", link.name, link.uri)
        }
        ContentBlock::Resource(block)
            if let ResourceContents::TextResourceContents { uri, text, .. } = &block.resource =>
        {
            format!("[The resource {uri}]\n{text}")
        }
        ContentBlock::Resource(block)
            if let ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } = &block.resource =>
        {
            binary(&format!("The resource {uri}"), mime_type.as_deref(), blob)
        }
        _ => "[Content of a kind that cannot be shown]".into(),
    }
}

/// Base64 would fill the model's context, and tell it nothing.
fn binary(what: &str, media_type: Option<&str>, base64: &str) -> String {
    let bytes = base64.trim_end_matches('=').len() * 3 / 4;
    format!("[{what} ({}, {bytes} bytes), which cannot be shown]", media_type.unwrap_or("binary"))
}
