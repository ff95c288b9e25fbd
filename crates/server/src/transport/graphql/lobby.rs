//! Sockets whose user is not known yet, since this protocol sends the token after the handshake.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use parking_lot::Mutex;
use tokio::{select, sync::oneshot};

/// The sockets that wait, oldest first. Dropping a sender turns its socket out.
#[derive(Clone, Default)]
pub(crate) struct Lobby(Arc<Mutex<Seats>>);

#[derive(Default)]
struct Seats {
    taken: BTreeMap<u64, oneshot::Sender<Infallible>>,
    arrivals: u64,
}

struct Seat<'a>(&'a Lobby, u64);

impl Lobby {
    /// Runs `greeting`, unless newer arrivals fill the lobby first. The oldest makes way rather than the newest, so
    /// that idle sockets cannot keep out clients, which need their seat for one round trip.
    pub(super) async fn hold<T>(&self, capacity: usize, greeting: impl Future<Output = T>) -> Option<T> {
        let (keep, turned_out) = oneshot::channel();
        let _seat = self.seat(capacity, keep);
        select! {
            biased;
            _ = turned_out => None,
            outcome = greeting => Some(outcome),
        }
    }

    fn seat(&self, capacity: usize, keep: oneshot::Sender<Infallible>) -> Seat<'_> {
        let seats = &mut *self.0.lock();
        if seats.taken.len() >= capacity {
            seats.taken.pop_first();
        }
        seats.arrivals += 1;
        seats.taken.insert(seats.arrivals, keep);
        Seat(self, seats.arrivals)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.0.lock().taken.remove(&self.1);
    }
}
