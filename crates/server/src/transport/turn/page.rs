//! How much history a client is given at once. It sends all of that back with each request.

use std::sync::Arc;

use throughline_core::{Message, PAGE_BYTES, Role};

/// About what either protocol adds to a message, so that many tiny ones fill a page too.
const MESSAGE_OVERHEAD: usize = 256;

/// Where the newest `turns` begin, or as many as fit, which the newest always does. It is `None` if there is room left.
pub(crate) fn start_of_page(messages: &[Arc<Message>], mut turns: usize) -> Option<usize> {
    let (mut bytes, mut start) = (0, None);
    for (index, message) in messages.iter().enumerate().rev() {
        bytes += message.size() + MESSAGE_OVERHEAD;
        if bytes > PAGE_BYTES && start.is_some() {
            return start;
        }
        if message.role == Role::User {
            (start, turns) = (Some(index), turns - 1);
            if turns == 0 {
                return start;
            }
        }
    }
    None
}
