//! Bounds on a document. They come before the parser, which recurses on each bracket, and before the validator,
//! which expands each fragment wherever it is spread and copies each variable wherever it is used.

use std::collections::{HashMap, HashSet};

use async_graphql::{
    Variables,
    parser::types::{ExecutableDocument, Selection, SelectionSet},
};
use throughline_core::{Refusal, RefusalCode};

use crate::ServerOptions;

/// A name is echoed in each result, and compared with each known one to make a suggestion.
const MAX_NAME_BYTES: usize = 128;
/// Room for each selection's alias, arguments and directives.
const TOKENS_PER_SELECTION: usize = 10;
/// Small variables, such as an id, may be used any number of times within this.
const FREE_VARIABLE_BYTES: usize = 64 << 10;
/// Introspection's lists that lead back to types. Each multiplies the work of all that is selected inside it.
const TYPE_LISTS: [&str; 4] = ["fields", "inputFields", "interfaces", "possibleTypes"];
const TYPE_LIST_WEIGHT: usize = 4;
const BLOCK_QUOTE: &str = r#"""""#;
const ESCAPED_BLOCK_QUOTE: &str = r#"\""""#;

/// Checks the text, and gives each mention of a variable.
pub(super) fn check_text<'a>(query: &'a str, options: &ServerOptions) -> Result<Vec<&'a str>, Refusal> {
    let max_tokens = options.graphql_complexity.saturating_mul(TOKENS_PER_SELECTION);
    let (mut rest, mut previous, mut depth, mut tokens, mut mentions) = (query, "", 0_usize, 0, Vec::new());
    while let Some(token) = next_token(&mut rest)? {
        tokens += 1;
        match token {
            _ if tokens > max_tokens => return Err(too_large(format!("the query has more than {max_tokens} tokens"))),
            "{" | "[" | "(" if depth == options.graphql_depth => return Err(too_deep(depth)),
            "{" | "[" | "(" => depth += 1,
            "}" | "]" | ")" => depth = depth.saturating_sub(1),
            _ if token.len() > MAX_NAME_BYTES && !token.starts_with('"') => {
                return Err(too_large(format!("a name in the query is longer than {MAX_NAME_BYTES} characters")));
            }
            // The parser would keep the backslash, and so change the text.
            _ if token.starts_with(BLOCK_QUOTE) && token.contains(ESCAPED_BLOCK_QUOTE) => {
                return Err(RefusalCode::Malformed.because("a block string cannot hold three quotes: use a variable"));
            }
            _ if previous == "$" => mentions.push(token),
            _ => {}
        }
        previous = token;
    }
    Ok(mentions)
}

/// Takes a string, a word or one other character, past any blanks and comments.
fn next_token<'a>(rest: &mut &'a str) -> Result<Option<&'a str>, Refusal> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    loop {
        let text = rest.trim_start_matches([' ', ',', '\t', '\r', '\n', '\u{feff}']);
        let length = match text.chars().next() {
            None => return Ok(None),
            Some('"') if text.starts_with(BLOCK_QUOTE) => string_length(text, BLOCK_QUOTE, &[ESCAPED_BLOCK_QUOTE])?,
            Some('"') => string_length(text, "\"", &[r#"\""#, r"\\"])?,
            Some('#') => text.find(['\r', '\n']).unwrap_or(text.len()),
            Some(first) if is_word(first) => text.find(|letter| !is_word(letter)).unwrap_or(text.len()),
            Some(other) => other.len_utf8(),
        };
        *rest = &text[length..];
        if !text.starts_with('#') {
            return Ok(Some(&text[..length]));
        }
    }
}

fn string_length(text: &str, quote: &str, escapes: &[&str]) -> Result<usize, Refusal> {
    let unclosed = || RefusalCode::Malformed.because("a string in the query is not closed");
    let mut at = quote.len();
    loop {
        at += text[at..].find(['"', '\\']).ok_or_else(unclosed)?;
        if text[at..].starts_with(quote) {
            return Ok(at + quote.len());
        }
        at += escapes.iter().find(|escape| text[at..].starts_with(**escape)).map_or(1, |escape| escape.len());
    }
}

/// Checks the selections of every operation, with their fragments expanded.
pub(super) fn check_selections(document: &ExecutableDocument, options: &ServerOptions) -> Result<(), Refusal> {
    let mut walk = Walk { document, options, cost: 0, spread: HashSet::new() };
    for (_, operation) in document.operations.iter() {
        walk.selections(&operation.node.selection_set.node, 1, 1)?;
    }
    // The walk has not measured these, so the validator must not see them.
    let unused = document.fragments.keys().filter(|name| !walk.spread.contains(name.as_str())).min();
    unused.map_or(Ok(()), |name| Err(RefusalCode::InvalidValue.because(format!("the fragment `{name}` is never used"))))
}

struct Walk<'a> {
    document: &'a ExecutableDocument,
    options: &'a ServerOptions,
    cost: usize,
    spread: HashSet<&'a str>,
}

impl<'a> Walk<'a> {
    fn selections(&mut self, set: &'a SelectionSet, depth: usize, weight: usize) -> Result<(), Refusal> {
        let ServerOptions { graphql_depth, graphql_complexity, .. } = *self.options;
        for selection in &set.items {
            self.cost = self.cost.saturating_add(weight);
            if depth > graphql_depth {
                return Err(too_deep(graphql_depth));
            } else if self.cost > graphql_complexity {
                return Err(too_large(format!("the query's complexity is over the limit of {graphql_complexity}")));
            }
            let (inner, factor) = match &selection.node {
                Selection::Field(field) => {
                    let is_list = TYPE_LISTS.contains(&field.node.name.node.as_str());
                    (&field.node.selection_set, if is_list { TYPE_LIST_WEIGHT } else { 1 })
                }
                Selection::InlineFragment(fragment) => (&fragment.node.selection_set, 1),
                Selection::FragmentSpread(spread) => {
                    let name = &spread.node.fragment_name.node;
                    let Some(fragment) = self.document.fragments.get(name) else { continue };
                    self.spread.insert(name);
                    (&fragment.node.selection_set, 1)
                }
            };
            self.selections(&inner.node, depth + 1, weight.saturating_mul(factor))?;
        }
        Ok(())
    }
}

/// Checks how far the variables grow when each is copied to where it is mentioned.
pub(super) fn check_variables(
    variables: &Variables,
    mentions: &[&str],
    options: &ServerOptions,
) -> Result<(), Refusal> {
    let size = |value| serde_json::to_vec(value).map_or(0, |json| json.len());
    let sizes: HashMap<&str, usize> = variables.iter().map(|(name, value)| (name.as_str(), size(value))).collect();
    let copied: usize = mentions.iter().filter_map(|name| sizes.get(name)).sum();
    // One mention is the variable's definition.
    let allowed = sizes.values().sum::<usize>().saturating_mul(options.graphql_aliases.saturating_add(1));
    if copied > allowed.max(FREE_VARIABLE_BYTES) {
        return Err(too_large(format!("a large variable is used more than {} times", options.graphql_aliases)));
    }
    Ok(())
}

fn too_deep(limit: usize) -> Refusal {
    too_large(format!("the query is nested more than {limit} deep, or a fragment spreads itself"))
}

pub(super) fn too_large(detail: String) -> Refusal {
    RefusalCode::TooLarge.because(detail)
}
