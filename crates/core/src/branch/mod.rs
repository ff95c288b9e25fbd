//! Branches: which parts of a log make up the transcript, once an edit or a retry has forked it.
//!
//! A message always comes later in the log than those before it on its branch, so a branch is a sorted list of
//! stretches of the log. Each change of branch is one [`Branching`] record with that list, and the branch then grows
//! by all that follows the record.

mod pieces;
mod queries;
mod reader;
mod walk;

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    pieces::{Piece, clip, inherit},
    reader::{Elsewhere, Found, Reader},
    walk::View,
};
pub use self::{
    queries::{read_page, read_shown_version},
    reader::Log,
};
use crate::{MessageId, Position, RunSpec, Usage};

/// All positions.
pub(crate) const WHOLE: Range<Position> = 0..Position::MAX;

/// A change of branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branching {
    /// This record's own position.
    pub(crate) at: Position,
    pub(crate) cause: Cause,
    /// The branch that the conversation goes on from.
    pub(crate) stretches: Vec<Piece<Stretch>>,
    /// The versions at the fork that has changed.
    pub(crate) versions: Vec<Piece<Version>>,
    /// When the newest message was made, which may be on another branch.
    pub(crate) updated_at: u64,
}

impl Branching {
    /// Where the part of its branch that was written before it ends.
    pub(crate) fn earlier_end(&self) -> Position {
        self.stretches.iter().map(|piece| piece.1).rfind(|end| *end <= self.at).unwrap_or(0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// The next record is a new version of a user's message.
    Edited,
    /// A reply is to be written again. Its run ends only after `Rewritten` or `Restored`.
    Rewound { reply: Position, left: Tip },
    /// The next record is a new version of that reply.
    Rewritten,
    /// Nothing was written in that reply's place, so its branch is back.
    Restored,
    /// The user chose a version. It repeats what earlier records say, so that loading can begin here.
    Selected { run: Option<Arc<RunSpec>>, usage: Usage },
}

/// Records of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stretch {
    Plain,
    /// One message, whose versions the [`Branching`] at this position has.
    Fork(Position),
}

/// One of the messages at a fork. Its piece covers the message's record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Version {
    pub(crate) id: MessageId,
    /// Where its branch was last left, if it ever was.
    pub(crate) left: Option<Tip>,
}

/// A branch as it once stood.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tip {
    /// The [`Branching`] that it grew from, unless it is the conversation's first.
    pub(crate) branching: Option<Position>,
    /// How far it had grown.
    pub(crate) end: Position,
}

/// The part within `range` of the branch that grew from `branching` until `end`.
pub(crate) fn stretches(branching: Option<&Branching>, end: Position, range: Range<Position>) -> Vec<Piece<Stretch>> {
    let mut stretches = branching.map_or_else(Vec::new, |from| inherit(from.at, &from.stretches, range.clone()));
    let start = branching.map_or(0, |from| match from.cause {
        // That message is among the stretches.
        Cause::Edited | Cause::Rewritten => from.at + 2,
        _ => from.at + 1,
    });
    stretches.extend(clip(&[Piece::new(start..end, Stretch::Plain)], range));
    stretches
}
