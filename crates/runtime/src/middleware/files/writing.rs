//! The tools that change files.

use schemars::JsonSchema;
use serde::Deserialize;
use throughline_core::RefusalCode;

use crate::{FileSpace, ToolError};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Write {
    /// Such as notes/plan.md.
    path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    path: String,
    /// The exact text to replace. It must occur once, unless `all` is true.
    old: String,
    /// What replaces it.
    new: String,
    #[serde(default)]
    all: bool,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Delete {
    path: String,
}

pub(super) async fn write(files: FileSpace, Write { path, content }: Write) -> Result<String, ToolError> {
    let size = content.len();
    files.write(&path, content).await?;
    Ok(format!("Wrote {size} bytes."))
}

pub(super) async fn edit(files: FileSpace, Edit { path, old, new, all }: Edit) -> Result<String, ToolError> {
    let change = |content: &str| match content.matches(&old).count() {
        _ if old.is_empty() => Err(RefusalCode::InvalidValue.because("`old` is empty")),
        0 => Err(RefusalCode::InvalidValue.because("the file does not hold `old`")),
        count if count > 1 && !all => {
            Err(RefusalCode::InvalidValue.because(format!("the file holds `old` {count} times")))
        }
        // Checked before it is built, since many matches and a long replacement multiply.
        count if count.saturating_mul(new.len()) as u64 > files.quota() => Err(files.over_quota()),
        _ => Ok(content.replace(&old, &new)),
    };
    files.edit(&path, change).await?;
    Ok("Edited.".into())
}

pub(super) async fn delete(files: FileSpace, Delete { path }: Delete) -> Result<String, ToolError> {
    files.delete(&path).await?;
    Ok("Deleted.".into())
}
