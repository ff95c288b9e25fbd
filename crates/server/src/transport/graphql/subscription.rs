//! One `subscribeAgentEvents`.

use std::{collections::BTreeMap, sync::Arc};

use throughline_runtime::Published;

use super::{
    errors::Errors,
    plan::{Mentions, Plan, Planner},
    schema::{MERGED_REPLY, SCHEMA},
};
use crate::merge::{Deltas, Outgoing};

pub(super) struct Subscription {
    key: Box<str>,
    /// By the event's `type`.
    plans: BTreeMap<&'static str, Plan>,
    deltas: Deltas,
}

impl Subscription {
    pub(super) fn new<'a>(planner: &Planner<'a>, key: &str, mentions: &Mentions<'a>) -> Result<Self, Errors> {
        let plans = SCHEMA.members.iter().map(|(kind, member)| Ok((kind.as_str(), planner.plan(member, mentions)?)));
        let plans: BTreeMap<_, _> = plans.collect::<Result<_, Errors>>()?;
        let deltas = if plans.values().any(|plan| plan.selects(MERGED_REPLY)) { Deltas::Merged } else { Deltas::Plain };
        Ok(Self { key: key.into(), plans, deltas })
    }

    /// The `next` messages for a batch. `id` is the operation's, as JSON.
    pub(super) fn messages(&self, id: &str, batch: Vec<Arc<Published>>) -> impl Iterator<Item = String> {
        self.deltas.shape(batch).into_iter().map(move |event: Outgoing| {
            // Room for a delta, which most events are.
            let mut message = String::with_capacity(320);
            message.extend([r#"{"id":"#, id, r#","type":"next","payload":{"data":{""#, &self.key, "\":"]);
            let plan = &self.plans[event.event().event.kind()];
            plan.write(str::from_utf8(&event.json()).expect("JSON is UTF-8"), &mut message);
            message + "}}}"
        })
    }
}
