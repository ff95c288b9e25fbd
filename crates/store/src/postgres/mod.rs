//! The store on PostgreSQL, which several nodes can share. The rules for its writes are in `migrations/`.

mod attachments;
mod conversations;
mod copy;
mod database;
mod erasure;
mod files;
mod lease;
mod outbox;
mod pool;
mod usage;
mod values;
mod writer;

use std::time::Duration;

use async_trait::async_trait;
use serde::de::IgnoredAny;
use serde_json::json;
use sqlx::Executor;
use throughline_core::ConversationKey;
use tokio::sync::watch;

pub use self::{
    copy::{CopyError, Progress, Stage, Totals, copy_to_postgres},
    database::ConnectError,
};
use self::{database::Database, lease::LeaseKeeper, pool::Pool, values::Bytes, writer::Writers};
use crate::{CommandId, Lease, NodeId, Ownership, StoreError, encoding::signed};

/// How a node uses its [`PostgresStore`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PostgresOptions {
    /// How long a node can be silent before the others take its conversations: 5 s by default.
    pub lease: Duration,
    /// Whether this node cannot reach others, and so has to be the only one.
    pub is_alone: bool,
    /// The most connections to hold: 8 by default, and never fewer than 3. One renews the lease, and a quarter write.
    pub connections: usize,
}

impl Default for PostgresOptions {
    fn default() -> Self {
        Self { lease: Duration::from_secs(5), is_alone: false, connections: 8 }
    }
}

/// A [`Store`](crate::Store) in the schema `throughline` of a PostgreSQL database.
///
/// Dropping it without [`resign`](Ownership::resign) leaves its lease to lapse, as a crash does.
pub struct PostgresStore {
    keeper: LeaseKeeper,
    writers: Writers,
    /// For reads, and for the writes that belong to no one user.
    pool: Pool,
}

impl PostgresStore {
    /// Connects, creates or migrates the schema, and takes a lease. The URL's `sslmode` and `sslrootcert` set up TLS.
    ///
    /// Where a node has to be alone, this waits for the lease of a dead one to lapse.
    pub async fn connect(url: &str, options: PostgresOptions) -> Result<Self, ConnectError> {
        let (database, _) = Database::open(url).await?;
        let keeper = LeaseKeeper::start(Pool::new(&database, 1, None), &options).await;
        let keeper = keeper.map_err(|error| database.refused(error))?.ok_or(ConnectError::InUse)?;
        let writers = (options.connections / 4).max(1);
        let readers = options.connections.saturating_sub(1 + writers).max(1);
        Ok(Self {
            writers: Writers::start(&database, writers, &keeper.pulse()),
            pool: Pool::new(&database, readers, Some(keeper.pulse())),
            keeper,
        })
    }

    /// The secret that all nodes share under `name`, which becomes `candidate` if there is none yet. It takes no lease.
    ///
    /// The one that signs tokens is named [`SIGNING_SECRET`](crate::SIGNING_SECRET).
    pub async fn secret(url: &str, name: &str, candidate: &str) -> Result<String, ConnectError> {
        let (database, connection) = Database::open(url).await?;
        let write = json!({ "kind": "secret", "name": Bytes(name), "candidate": Bytes(candidate) });
        let kept = Pool::around(&database, connection).write::<String>(write).await;
        kept.and_then(|digits| values::text_from_hex(&digits)).map_err(|error| database.refused(error))
    }

    /// Checks that the store can be opened and written, without taking a lease.
    pub async fn check(url: &str) -> Result<(), ConnectError> {
        let (database, mut connection) = Database::open(url).await?;
        connection
            .execute("UPDATE format SET version = version")
            .await
            .map(drop)
            .map_err(|error| database.failed(error))
    }
}

#[async_trait]
impl Ownership for PostgresStore {
    fn lease(&self) -> watch::Receiver<Lease> {
        self.keeper.pulse().lease
    }

    async fn owner(&self, key: &ConversationKey) -> Result<Option<NodeId>, StoreError> {
        let [user, root, _] = values::keys_of(key);
        let find = "SELECT id FROM nodes WHERE id = (SELECT owner FROM find_conversation($1, $2, $2))";
        let found = self.pool.read(sqlx::query_as(find).bind(user).bind(root)).await?.pop();
        Ok(found.map(|(id,): (i64,)| NodeId(id as u64)))
    }

    async fn release(&self, key: &ConversationKey, epoch: u64, is_unheard: bool) -> Result<(), StoreError> {
        let release = json!({ "kind": "release", "epoch": signed(epoch), "is_unheard": is_unheard });
        self.writers.write_to(key, release, Vec::new()).await.map(|IgnoredAny| ())
    }

    async fn settle(&self, command: CommandId) -> Result<bool, StoreError> {
        self.pool.write(json!({ "kind": "settle", "command": Bytes(command.0) })).await
    }

    async fn resign(&self) -> Result<(), StoreError> {
        self.keeper.resign().await
    }
}
