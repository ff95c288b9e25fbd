//! How many messages go into a snapshot or a page.

use std::sync::Arc;

use crate::{Message, Refusal, RefusalCode, Role};

/// How many messages a snapshot holds at most, unless an unfinished step has more.
pub(crate) const SNAPSHOT_MESSAGES: usize = 50;

/// Past this, a page is cut short of its limit, so that huge messages do not make a huge first payload.
pub const PAGE_BYTES: usize = 2 << 20;

const DEFAULT_PAGE: u64 = 50;
const LARGEST_PAGE: u64 = 500;

/// How many items a query with this `limit` gets at most.
pub fn page_size(limit: Option<u64>) -> Result<usize, Refusal> {
    match limit.unwrap_or(DEFAULT_PAGE) {
        0 => Err(RefusalCode::InvalidValue.because("`limit` must be at least 1")),
        limit => Ok(limit.min(LARGEST_PAGE) as usize),
    }
}

/// How many of the newest messages, which have these sizes, make one page. The newest always fits.
pub(crate) fn newest_that_fit(sizes: impl DoubleEndedIterator<Item = usize>, limit: usize) -> usize {
    let mut bytes = 0;
    let fits = |(index, size): &(usize, usize)| {
        bytes += size;
        *index == 0 || bytes <= PAGE_BYTES
    };
    sizes.rev().take(limit).enumerate().take_while(fits).count()
}

/// How many of the newest `messages` a snapshot holds. A reply with an open call stays, however many results follow it.
pub(crate) fn newest_in_snapshot<'a>(
    messages: impl DoubleEndedIterator<Item = &'a Arc<Message>>,
    sizes: impl DoubleEndedIterator<Item = usize>,
) -> usize {
    let latest = messages.rev().enumerate().find(|(_, message)| message.role != Role::Tool);
    let open_step = latest.filter(|(_, reply)| reply.calls().iter().any(|call| !call.status.has_ended()));
    newest_that_fit(sizes, SNAPSHOT_MESSAGES).max(open_step.map_or(0, |(results, _)| results + 1))
}
