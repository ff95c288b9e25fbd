//! The tools that read files.

use schemars::JsonSchema;
use serde::Deserialize;
use throughline_core::FileEntry;

use crate::{FileSpace, ToolError};

const MAX_MATCHES: usize = 200;
/// A match in a file of one long line should not bring all of it.
const MAX_MATCH_BYTES: usize = 400;

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    /// Only this folder.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    path: String,
    /// The first line to read, from 1.
    line: Option<usize>,
    /// How many lines.
    count: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// The text to find. It is no pattern.
    query: String,
    /// Only this file or folder.
    path: Option<String>,
}

pub(super) async fn list(files: FileSpace, List { path }: List) -> Result<String, ToolError> {
    let line = |FileEntry { path, size, .. }| format!("{path} ({size} bytes)");
    Ok(lines_or(files.list(path.as_deref()).await?.into_iter().map(line).collect(), "There are no files."))
}

pub(super) async fn read(files: FileSpace, Read { path, line, count }: Read) -> Result<String, ToolError> {
    let (content, skipped) = (files.read(&path).await?, line.unwrap_or(1).saturating_sub(1));
    let lines = || content.split_inclusive('\n');
    match lines().count() {
        length if skipped >= length.max(1) => Err(format!("The file has only {length} lines.").into()),
        _ => Ok(lines().skip(skipped).take(count.unwrap_or(usize::MAX)).collect()),
    }
}

pub(super) async fn search(files: FileSpace, Search { query, path }: Search) -> Result<String, ToolError> {
    if query.is_empty() {
        return Err("`query` is empty.".into());
    }
    let (query, mut found) = (query.to_lowercase(), Vec::new());
    for FileEntry { path, .. } in files.list(path.as_deref()).await? {
        let content = files.read(&path).await?;
        for (line, number) in content.lines().zip(1..).filter(|(line, _)| line.to_lowercase().contains(&query)) {
            if found.len() == MAX_MATCHES {
                return Ok(format!("{}\n[More lines match than these {MAX_MATCHES}.]", found.join("\n")));
            }
            found.push(format!("{path}:{number}: {}", excerpt(line, &query)));
        }
    }
    Ok(lines_or(found, "No line matches."))
}

/// Lower case can shift an offset a little, which the margin before the match allows for.
fn excerpt<'a>(line: &'a str, query: &str) -> &'a str {
    let found = line.to_lowercase().find(query).filter(|_| line.len() > MAX_MATCH_BYTES).unwrap_or(0);
    let rest = &line[line.floor_char_boundary(found.saturating_sub(MAX_MATCH_BYTES / 2))..];
    &rest[..rest.floor_char_boundary(MAX_MATCH_BYTES)]
}

fn lines_or(lines: Vec<String>, otherwise: &str) -> String {
    if lines.is_empty() { otherwise.into() } else { lines.join("\n") }
}
