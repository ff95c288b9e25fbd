//! Folding a whole log, with all its branches, into an export.

use std::iter::successors;

use super::state::State;
use crate::{ConversationExport, ConversationId, ExportedMessage, Log, Message, PAGE_BYTES, Position, Record, Role};

/// The most records to ask for at once.
const BATCH: Position = 1024;

impl ConversationExport {
    /// Reads the first `length` records of a log, a page at a time, and keeps only what is exported. It has no files yet.
    pub async fn read<L: Log>(log: &L, id: ConversationId, length: Position) -> Result<Self, L::Error> {
        let (mut state, mut tree, mut batch) = (State::default(), Tree::default(), BATCH);
        while state.length < length {
            let wanted = batch.min(length - state.length);
            let records = log.read(state.length..state.length + wanted, PAGE_BYTES).await?;
            match records.len() as Position {
                0 => return Err(log.changed()),
                // A read that is cut short gives the end of its range, and the fold needs the start.
                fitting if fitting < wanted => batch = fitting,
                _ => {
                    for record in &records {
                        tree.apply(state.length, record);
                        state.apply(record);
                    }
                    batch = BATCH.min(batch + batch.div_ceil(8));
                }
            }
        }
        Ok(Self {
            id,
            status: state.status(),
            usage: state.usage,
            todos: state.todos.as_deref().unwrap_or_default().to_vec(),
            messages: tree.into_messages(),
            queued: state.queued(),
            title: state.title,
            files: Vec::new(),
        })
    }
}

/// Messages are named by their index here.
#[derive(Default)]
struct Tree {
    messages: Vec<ExportedMessage>,
    parents: Vec<Option<usize>>,
    /// Each record that changed which message the current branch ends with, and that message.
    tips: Vec<(Position, Option<usize>)>,
}

impl Tree {
    fn apply(&mut self, position: Position, record: &Record) {
        match record {
            // A branch that ends at some record has what the current one had when that was written.
            Record::Branched(branching) => self.tips.push((position, self.tip_before(branching.earlier_end()))),
            // A reply's calls are all closed before its branch is left.
            Record::Call(id, change) => {
                let mut messages = self.messages.iter_mut().map(|exported| &mut exported.message);
                let reply = messages.rfind(|message| message.role != Role::Tool);
                let calls = reply.and_then(|reply| reply.tool_calls.as_mut()).into_iter().flatten();
                calls.filter(|call| call.call_id == *id).for_each(|call| change.apply_to(call));
            }
            _ => {}
        }
        if let Some(message) = record.message() {
            let parent = self.tip_before(position);
            let parent_id = parent.map(|parent| self.messages[parent].message.id.clone());
            self.tips.push((position, Some(self.messages.len())));
            self.parents.push(parent);
            self.messages.push(ExportedMessage { message: Message::clone(message), parent_id, current: false });
        }
    }

    fn tip_before(&self, end: Position) -> Option<usize> {
        self.tips[..self.tips.partition_point(|(position, _)| *position < end)].last()?.1
    }

    fn into_messages(mut self) -> Vec<ExportedMessage> {
        for index in successors(self.tip_before(Position::MAX), |index| self.parents[*index]) {
            self.messages[index].current = true;
        }
        self.messages
    }
}
