//! What is particular to PostgreSQL.

mod connecting;
mod copying;
mod equivalence;
mod outages;
mod ownership;

use std::time::{Duration, Instant};

use sqlx::{Connection, Executor, PgConnection};
use throughline_services::Postgres;

use crate::support::*;

/// For the tests that wait for a lease to lapse.
const SHORT: Duration = Duration::from_secs(1);

pub(crate) async fn node(server: &Postgres) -> PostgresStore {
    node_with(server, Duration::from_secs(60)).await
}

async fn node_with(server: &Postgres, lease: Duration) -> PostgresStore {
    PostgresStore::connect(&server.url(), PostgresOptions { lease, ..PostgresOptions::default() }).await.unwrap()
}

fn id(node: &PostgresStore) -> NodeId {
    node.lease().borrow().node
}

async fn renewed(node: &PostgresStore) {
    let (mut lease, now) = (node.lease(), Instant::now());
    let before = lease.borrow().valid_until.max(now);
    lease.wait_for(|lease| lease.valid_until > before).await.unwrap();
}

/// Holds up every write to a user's rows until it is dropped.
async fn hold_users(server: &Postgres) -> PgConnection {
    let mut connection = PgConnection::connect(&server.url()).await.unwrap();
    connection.execute("BEGIN; SELECT FROM throughline.users FOR UPDATE").await.unwrap();
    connection
}

async fn until_waiting(server: &Postgres, sessions: usize) {
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    until(async || server.sql(waiting).await == sessions.to_string()).await;
}

async fn say(node: &PostgresStore, key: &ConversationKey, epoch: u64, position: u64) -> Result<(), StoreError> {
    node.append(Append::new(key, epoch, position, &[said(&format!("{}{position}", key.id), "hi")], &head())).await
}
