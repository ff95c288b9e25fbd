//! A chat's list of messages.

use std::{fmt, iter::Chain, ops::Index, option, slice, sync::Arc};

use serde::{Serialize, Serializer};

use super::ChatMessage;

/// A chat's messages, oldest first. One that has not changed keeps its `Arc`.
///
/// The lists of one reply share all but their last message, so a token costs the same in a chat of any length.
#[derive(Clone, Default, PartialEq)]
pub struct ChatMessages {
    earlier: Arc<[Arc<ChatMessage>]>,
    last: Option<Arc<ChatMessage>>,
}

impl ChatMessages {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.earlier.len() + self.last.iter().len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    /// The message at this index.
    pub fn get(&self, index: usize) -> Option<&Arc<ChatMessage>> {
        self.iter().nth(index)
    }

    /// The newest message.
    pub fn last(&self) -> Option<&Arc<ChatMessage>> {
        self.last.as_ref()
    }

    /// Each message, oldest first.
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    /// The list with another message in place of the newest.
    pub(super) fn with_last(&self, message: ChatMessage) -> Self {
        Self { earlier: self.earlier.clone(), last: Some(message.into()) }
    }

    /// Whether one is a clone of the other.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.earlier, &other.earlier) && self.last().map(Arc::as_ptr) == other.last().map(Arc::as_ptr)
    }
}

impl<'a> IntoIterator for &'a ChatMessages {
    type Item = &'a Arc<ChatMessage>;
    type IntoIter = Chain<slice::Iter<'a, Arc<ChatMessage>>, option::Iter<'a, Arc<ChatMessage>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.earlier.iter().chain(&self.last)
    }
}

impl FromIterator<Arc<ChatMessage>> for ChatMessages {
    fn from_iter<I: IntoIterator<Item = Arc<ChatMessage>>>(messages: I) -> Self {
        let mut earlier = Vec::from_iter(messages);
        Self { last: earlier.pop(), earlier: earlier.into() }
    }
}

impl Index<usize> for ChatMessages {
    type Output = Arc<ChatMessage>;

    #[track_caller]
    fn index(&self, index: usize) -> &Self::Output {
        self.get(index).expect("the index is past the last message")
    }
}

impl fmt::Debug for ChatMessages {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self).finish()
    }
}

impl Serialize for ChatMessages {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}
