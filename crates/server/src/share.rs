//! Each user's share of memory for their requests. A limit on one request's size says nothing of how many arrive at
//! once, or of what their JSON takes once it is parsed.

use std::{collections::HashMap, sync::Arc};

use axum::body::Bytes;
use parking_lot::Mutex;
use throughline_core::{Refusal, RefusalCode, UserId};
use throughline_runtime::Caller;

use crate::Server;

/// A request within this is not counted. So most take no lock, and Stop works for a user who is at the limit.
const FREE_BYTES: usize = 64 << 10;

/// The bytes that each user holds, if they hold any.
pub(crate) type Ledger = Arc<Mutex<HashMap<UserId, usize>>>;

/// What one request or socket holds, until this is dropped.
pub(crate) struct Share {
    account: Option<Account>,
    bytes: usize,
}

struct Account {
    ledger: Ledger,
    user: UserId,
    limit: usize,
}

impl Server {
    /// An empty share of the caller's.
    pub(crate) fn share(&self, caller: &Caller) -> Share {
        let (ledger, limit) = (self.ledger.clone(), self.options.request_memory);
        Share { account: Some(Account { ledger, user: caller.user.clone(), limit }), bytes: 0 }
    }
}

impl Share {
    /// For a caller who is not known yet, and so has only what is free.
    pub(crate) fn anonymous() -> Self {
        Self { account: None, bytes: 0 }
    }

    pub(crate) fn add(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.raise_to(self.bytes.saturating_add(bytes))
    }

    /// An answer of any size can be had, by itself: a first one counts as at most half of the limit.
    pub(crate) fn add_answer(&mut self, bytes: usize) -> Result<(), Refusal> {
        let most = self.account.as_ref().filter(|_| self.counted() == 0).map(|account| account.limit / 2);
        self.add(bytes.min(most.unwrap_or(bytes)))
    }

    /// Holds at least this much in all.
    pub(crate) fn raise_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.bytes.max(FREE_BYTES) {
            let anonymous = || format!("before the token, a message may take {FREE_BYTES} bytes of memory");
            let account = self.account.as_ref().ok_or_else(|| RefusalCode::TooLarge.because(anonymous()))?;
            account.exchange(self.counted(), bytes)?;
        }
        self.bytes = self.bytes.max(bytes);
        Ok(())
    }

    /// Keeps the share until the client has read this response, or gone.
    pub(crate) fn until_sent(self, response: impl Into<Vec<u8>>) -> Bytes {
        Bytes::from_owner(Unsent { response: response.into(), _share: self })
    }

    fn counted(&self) -> usize {
        if self.bytes > FREE_BYTES { self.bytes } else { 0 }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let (Some(account), held @ 1..) = (&self.account, self.counted()) {
            account.exchange(held, 0).expect("giving back passes no limit");
        }
    }
}

impl Account {
    fn exchange(&self, held: usize, wanted: usize) -> Result<(), Refusal> {
        let Self { ledger, user, limit } = self;
        if wanted > *limit {
            let cause = format!("the request would take more memory than `request_memory`, {limit} bytes");
            return Err(RefusalCode::TooLarge.because(cause));
        }
        let mut ledger = ledger.lock();
        match ledger.get(user).map_or(0, |total| total - held) + wanted {
            0 => ledger.remove(user),
            total if total <= *limit => ledger.insert(user.clone(), total),
            _ => {
                Err(RefusalCode::LimitReached.because("too many large requests are in progress: wait for one to end"))?
            }
        };
        Ok(())
    }
}

struct Unsent {
    response: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.response
    }
}
