//! Most of an event is its id, model and time, which come before `choices` and are the same as in the event before.
//! Comparing those is far cheaper than parsing them again.

use serde::de::DeserializeOwned;

const NEWS: &str = r#","choices":"#;
/// After this many events in a row that open in another way, looking costs more than it saves.
const MAX_MISSES: u8 = 4;

#[derive(Default)]
pub(super) struct Preamble {
    /// Whole fields of the outermost object, from its brace on, of which none is read.
    text: String,
    misses: u8,
}

impl Preamble {
    /// Gives what parsing all of `data` would. `is_blank` says whether an event has none of the fields that are read.
    pub(super) fn parse<T: DeserializeOwned>(&mut self, data: &str, is_blank: fn(&T) -> bool) -> serde_json::Result<T> {
        if data.strip_prefix(&*self.text).is_some_and(|rest| rest.starts_with(NEWS)) {
            self.misses = 0;
        } else {
            self.text = self.find(data, is_blank).unwrap_or_default().to_owned();
        }
        match self.text.len() {
            0 => serde_json::from_str(data),
            length => serde_json::from_str(&["{", &data[length + 1..]].concat()),
        }
    }

    fn find<'a, T: DeserializeOwned>(&mut self, data: &'a str, is_blank: fn(&T) -> bool) -> Option<&'a str> {
        self.misses = Some(self.misses + 1).filter(|misses| *misses <= MAX_MISSES)?;
        let (before, _) = data.split_once(NEWS)?;
        // It parses only if `before` ends between two fields of the outermost object.
        is_blank(&serde_json::from_str(&[before, NEWS, "null}"].concat()).ok()?).then_some(before)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    struct Event {
        choices: Option<Vec<u8>>,
        usage: Option<u8>,
    }

    fn fields() -> impl Strategy<Value = String> {
        let field = select(
            &[
                r#""id":"a","#,
                r#""id":"\"choices":[3],"#,
                r#""id":"\"choices\":[3]","#,
                r#""x\"choices":[4],"#,
                r#""inner":{"choices":[5]},"#,
                r#""usage":7,"#,
                r#""broken":,"#,
                " ",
            ][..],
        );
        prop::collection::vec(field, 0..3).prop_map(|fields| fields.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn skipping_a_preamble_changes_no_result(
            openings in prop::array::uniform2(fields()),
            events in prop::collection::vec((0..2usize, any::<u8>(), fields()), 1..12),
        ) {
            let mut preamble = Preamble::default();
            for (opening, choice, after) in events {
                let data = format!(r#"{{{}"choices":[{choice}],{after}"end":0}}"#, openings[opening]);
                let parsed = preamble.parse(&data, |event| *event == Event::default());
                prop_assert_eq!(parsed.ok(), serde_json::from_str::<Event>(&data).ok(), "{}", data);
            }
        }
    }
}
