//! The config file's text: parsing it, filling in variables, and saying where a mistake is.

#[cfg(test)]
mod fuzzing;

use std::{
    borrow::Cow,
    env,
    fmt::Display,
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

/// Characters that an editor or a habit puts in a line, and that the parser's complaint does not name.
const STRAYS: [(&[char], &str); 3] = [
    (&['\u{a0}'], "the line has a no-break space, where a plain one may be meant"),
    (&['“', '”', '‘', '’'], "the line has curly quotes, where straight ones may be meant"),
    (&['\\'], "a backslash begins an escape, so put a Windows path in single quotes"),
];

/// With no file, it is empty.
#[derive(Default)]
pub(super) struct Source {
    path: Option<PathBuf>,
    text: String,
}

impl Source {
    pub(super) fn read(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        // This follows a byte-order mark, such as that of the UTF-16 which Windows PowerShell writes.
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        // A prompt of several lines is then the same, whichever system saved it.
        let source = Self { path: Some(path.into()), text: text.replace("\r\n", "\n") };
        match source.text.find(|letter| letter == '\0' || is_garbled && letter == char::REPLACEMENT_CHARACTER) {
            Some(at) => Err(source.fault_at(at..at, "the text is in another encoding: save the file as UTF-8")),
            None => Ok(source),
        }
    }

    pub(super) fn is_file(&self) -> bool {
        self.path.is_some()
    }

    pub(super) fn directory(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    pub(super) fn parse<T: DeserializeOwned>(&self, wanted: impl Fn(&str) -> bool) -> anyhow::Result<T> {
        let mut table = DeTable::parse(&self.text).map_err(|error| self.syntax_fault(&error))?;
        *table.get_mut() =
            std::mem::take(table.get_mut()).into_iter().filter(|(key, _)| wanted(key.get_ref())).collect();
        table.get_mut().iter_mut().try_for_each(|(_, value)| self.fill_in(value))?;
        serde_path_to_error::deserialize(Deserializer::from(table)).map_err(|error| {
            // The path also holds the parser's own keys for spans, and list indexes, which the line makes needless.
            let key = error.path().iter().map(ToString::to_string).rfind(|key| !key.starts_with(['$', '?', '[']));
            let cause = format!("{}: {}", key.unwrap_or_default(), without_value(error.inner().message()));
            self.fault_at(error.inner().span().unwrap_or_default(), cause)
        })
    }

    /// A mistake in `value`. It names the line without quoting it, since a line can hold a secret.
    pub(super) fn fault<T>(&self, value: &Spanned<T>, cause: impl Display) -> anyhow::Error {
        self.fault_at(value.span(), cause)
    }

    fn syntax_fault(&self, error: &toml::de::Error) -> anyhow::Error {
        let span = error.span().unwrap_or_default();
        let line = self.text.lines().nth(self.lines_before(&span)).unwrap_or_default();
        match STRAYS.iter().find(|(letters, _)| line.contains(*letters)) {
            Some((_, hint)) => self.fault_at(span, format!("{}; {hint}", error.message())),
            None => self.fault_at(span, error.message()),
        }
    }

    pub(super) fn fault_at(&self, span: Range<usize>, cause: impl Display) -> anyhow::Error {
        anyhow!("{}:{}: {cause}", self.path.clone().unwrap_or_default().display(), 1 + self.lines_before(&span))
    }

    fn lines_before(&self, span: &Range<usize>) -> usize {
        self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
    }

    /// This works on parsed strings, so a variable's value can never become syntax.
    fn fill_in(&self, value: &mut Spanned<DeValue<'_>>) -> anyhow::Result<()> {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) => *text = Cow::Owned(expand(text).map_err(|cause| self.fault_at(span, cause))?),
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.fill_in(item))?,
            DeValue::Table(table) => table.iter_mut().try_for_each(|(_, item)| self.fill_in(item))?,
            _ => {}
        }
        Ok(())
    }
}

/// serde quotes a string of the wrong type, and that can be a secret.
fn without_value(message: &str) -> String {
    match message.split_once("string \"").zip(message.rsplit_once("\", expected")) {
        Some(((before, _), (_, after))) => format!("{before}a string, expected{after}"),
        None => message.into(),
    }
}

/// Replaces each `${NAME}`. `$${` gives `${`, and any other `$` is itself, as prices in a prompt need.
fn expand(mut text: &str) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            text = after;
            continue;
        }
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let variable = after.split_once('}').filter(|(name, _)| is_name(name));
        let (name, rest) =
            variable.ok_or("`${` must begin a variable such as ${NAME}; write `$${` for the text itself")?;
        expanded += &env::var(name).map_err(|_| format!("the environment variable {name} is not set"))?;
        text = rest;
    }
    Ok(expanded + text)
}
