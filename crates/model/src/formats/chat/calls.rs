//! Tells a reply's calls apart, whatever a host does with their indexes, ids and names.

use serde::Deserialize;
use serde_json::Value;
use throughline_core::CallPiece;

use crate::formats::Output;

#[derive(Deserialize)]
pub(super) struct Fragment {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    /// JSON text, though some hosts send the object itself.
    arguments: Option<Value>,
}

#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    index: Option<i64>,
    id: Option<String>,
    name: Option<String>,
    arguments: String,
    nesting: Nesting,
}

impl Calls {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, fragment: Fragment, output: &mut Output) {
        let Function { name, arguments } = fragment.function.unwrap_or_default();
        let (id, name) = (fragment.id.filter(|id| !id.is_empty()), name.filter(|name| !name.is_empty()));
        let arguments = match arguments {
            Some(Value::String(text)) => text,
            other => other.map(|value| value.to_string()).unwrap_or_default(),
        };
        let fits = |call: &Call| fragment.index.zip(call.index).is_none_or(|(given, known)| given == known);
        let by_id = self.0.iter().rposition(|call| id.is_some() && call.id == id && fits(call));
        let known = by_id.or_else(|| self.0.iter().rposition(fits));
        // Taking a call that is sent twice for two would run its tool twice.
        if by_id.is_some_and(|place| self.0[place].is_repeated_by(&name, &arguments)) {
            return;
        }
        let place = known.filter(|&place| !self.0[place].is_followed_by(&id, &name, &arguments)).unwrap_or_else(|| {
            self.0.push(Call { index: fragment.index, ..Call::default() });
            self.0.len() - 1
        });

        let call = &mut self.0[place];
        let first = |known: &mut Option<String>, new: Option<String>| {
            new.filter(|_| known.is_none()).inspect(|new| *known = Some(new.clone()))
        };
        let (provider_id, name) = (first(&mut call.id, id), first(&mut call.name, name));
        call.arguments.push_str(&arguments);
        call.nesting.read(&arguments);
        if let Some(extra_content) = fragment.extra_content {
            output.opaque(serde_json::json!({"extra_content": extra_content}));
        }
        output.call(CallPiece { index: place, provider_id, name, arguments });
    }
}

impl Call {
    /// Whether a fragment with this call's id and index only says it again, in whatever spelling.
    fn is_repeated_by(&self, name: &Option<String>, arguments: &str) -> bool {
        let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
        self.nesting.is_closed
            && !differs(&self.name, name)
            && arguments.trim_start().starts_with('{')
            && parsed(arguments).is_some_and(|again| parsed(&self.arguments) == Some(again))
    }

    /// Whether a fragment at this call's index starts another call.
    fn is_followed_by(&self, id: &Option<String>, name: &Option<String>, arguments: &str) -> bool {
        let first_character = arguments.trim_start().chars().next();
        let opens = first_character == Some('{');
        if differs(&self.name, name) {
            true
        } else if !differs(&self.id, id) {
            // `{}` beside real arguments may be a placeholder. Joined, they are not valid, and nothing runs.
            let is_doubtful = id.is_some() && [arguments, &self.arguments].iter().any(|text| text.trim() == "{}");
            self.nesting.is_closed && opens && name.is_some() && !is_doubtful
        } else if self.nesting.is_closed {
            name.is_some() || first_character.is_some()
        } else {
            // Some hosts make up an id for every fragment, so a new one has to come with a call's beginning.
            name.is_some() && (opens || first_character.is_none())
        }
    }
}

fn differs(known: &Option<String>, new: &Option<String>) -> bool {
    known.is_some() && new.is_some() && known != new
}

/// Follows JSON text far enough to tell when its outermost object has closed.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    escaped: bool,
    is_closed: bool,
}

impl Nesting {
    fn read(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => {
                    self.depth = self.depth.saturating_sub(1);
                    self.is_closed |= self.depth == 0;
                }
                _ => {}
            }
        }
    }
}
