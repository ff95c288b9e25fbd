//! How many messages go into a snapshot or a page.

use std::sync::Arc;

use crate::Message;

/// Past this, a page is cut short of its limit, so that huge messages do not make a huge first payload.
pub const PAGE_BYTES: usize = 2 << 20;

/// How many of the newest `messages` make one page. The newest always fits, whatever its size.
pub(crate) fn newest_that_fit<'a>(messages: impl DoubleEndedIterator<Item = &'a Arc<Message>>, limit: usize) -> usize {
    let mut bytes = 0;
    let fits = |(index, message): &(usize, &Arc<Message>)| {
        bytes += message.size();
        *index == 0 || bytes <= PAGE_BYTES
    };
    messages.rev().take(limit).enumerate().take_while(fits).count()
}
