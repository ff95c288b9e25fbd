//! Moving from SQLite to PostgreSQL.

mod source;
mod tables;

use std::{panic, path::Path};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Executor, PgConnection};
use tokio::{sync::mpsc, task};

use self::{
    source::{CHUNK_BYTES, Chunk, HEADER, Source, TRAILER, Tally},
    tables::{TABLES, Table},
};
use super::{ConnectError, database::Database};
use crate::OpenError;

/// How far a copy has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// What it is doing.
    pub stage: Stage,
    /// The rows that this stage has done.
    pub rows: u64,
    /// The rows that each stage has to do.
    pub total_rows: u64,
}

/// The parts of a copy, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Writing to PostgreSQL.
    Copying,
    /// Reading back what was written.
    Verifying,
}

/// What was copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Conversations, those of sub-agents included.
    pub conversations: u64,
    /// The records of their logs.
    pub records: u64,
    /// Rows of all tables.
    pub rows: u64,
    /// The size of those rows.
    pub bytes: u64,
}

/// Why a store was not copied.
#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    /// The SQLite store is missing or in use, or cannot be read.
    #[error(transparent)]
    Source(#[from] OpenError),
    /// PostgreSQL cannot be used. If the connection broke during the commit, all of the copy may be there.
    #[error(transparent)]
    Target(#[from] ConnectError),
    /// A node holds a lease on the target.
    #[error("a Throughline server is using the PostgreSQL database: stop it first")]
    TargetInUse,
    /// The target has data of its own.
    #[error("the PostgreSQL database already holds conversations, files or usage: copy into an empty one")]
    TargetNotEmpty,
    /// What was read back is not what was written.
    #[error("the copy of {table} differs from the original ({copied} rows for {original}), so nothing was kept")]
    Mismatch {
        /// The first table that differs.
        table: &'static str,
        /// Its rows in SQLite.
        original: u64,
        /// Its rows in PostgreSQL.
        copied: u64,
    },
}

/// Copies the SQLite store in `directory` into an empty PostgreSQL store, all or nothing, and verifies the copy.
///
/// No server may be running on either. The original is left as it is. Its signing secret replaces the target's, so
/// tokens stay valid, and its unfinished conversations become orphans.
pub async fn copy_to_postgres(
    directory: impl AsRef<Path>,
    url: &str,
    mut progress: impl FnMut(Progress),
) -> Result<Totals, CopyError> {
    let directory = directory.as_ref().to_owned();
    let mut source = joined(task::spawn_blocking(move || Source::lock(&directory))).await?;
    let (database, connection) = Database::open(url).await?;
    // Returning early closes the connection, which rolls everything back.
    let mut target = Target { database, connection };
    target.begin().await?;

    let (total_rows, mut tallies, mut totals) = (source.rows, Vec::new(), Totals::default());
    for table in TABLES {
        let (chunks, received) = mpsc::channel(2);
        let reading = task::spawn_blocking(move || source.read(table, &chunks).map(|()| source));
        let report = |rows| progress(Progress { stage: Stage::Copying, rows: totals.rows + rows, total_rows });
        let written = target.write(table, received, report).await;
        source = joined(reading).await?;
        let tally = written.map_err(|error| target.failed(error))?;
        totals.add(table, tally);
        tallies.push(tally);
    }

    let mut verified = 0;
    for (table, original) in TABLES.iter().zip(tallies) {
        let report = |rows| progress(Progress { stage: Stage::Verifying, rows: verified + rows, total_rows });
        let copied = target.read_back(table, report).await.map_err(|error| target.failed(error))?;
        if copied != original {
            return Err(CopyError::Mismatch { table: table.name, original: original.rows, copied: copied.rows });
        }
        verified += copied.rows;
    }
    target.commit().await.map_err(|error| target.failed(error))?;
    Ok(totals)
}

async fn joined<T>(task: task::JoinHandle<T>) -> T {
    task.await.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
}

impl Totals {
    fn add(&mut self, table: &Table, tally: Tally) {
        self.rows += tally.rows;
        self.bytes += tally.bytes;
        match table.name {
            "conversations" => self.conversations = tally.rows,
            "records" => self.records = tally.rows,
            _ => {}
        }
    }
}

struct Target {
    database: Database,
    connection: PgConnection,
}

impl Target {
    fn failed(&self, error: sqlx::Error) -> CopyError {
        self.database.failed(error).into()
    }

    /// Keeps nodes out until the commit, and clears what a server leaves behind that has only ever been started.
    async fn begin(&mut self) -> Result<(), CopyError> {
        let lock = "SET statement_timeout = 0; BEGIN; LOCK TABLE nodes, users, secrets IN EXCLUSIVE MODE";
        self.connection.execute(lock).await.map_err(|error| self.failed(error))?;
        let inspect = sqlx::query_as(
            "SELECT EXISTS (SELECT FROM nodes WHERE expires_at > clock_timestamp()),
                    EXISTS (SELECT FROM conversations WHERE length > 0) OR EXISTS (SELECT FROM files)
                        OR EXISTS (SELECT FROM attachments) OR EXISTS (SELECT FROM usage)",
        );
        match inspect.fetch_one(&mut self.connection).await.map_err(|error| self.failed(error))? {
            (true, _) => return Err(CopyError::TargetInUse),
            (_, true) => return Err(CopyError::TargetNotEmpty),
            (false, false) => {}
        }
        let clear = "DELETE FROM nodes; DELETE FROM conversations; DELETE FROM users; DELETE FROM deleted_users;
                     DELETE FROM secrets";
        self.connection.execute(clear).await.map(drop).map_err(|error| self.failed(error))
    }

    /// Gives the tally of the original.
    async fn write(
        &mut self,
        table: &Table,
        mut chunks: mpsc::Receiver<Chunk>,
        mut report: impl FnMut(u64),
    ) -> sqlx::Result<Tally> {
        let (mut copy, mut sent) = (self.connection.copy_in_raw(&table.copy("FROM STDIN")).await?, Tally::default());
        while let Some(Chunk { data, tally }) = chunks.recv().await {
            copy.send(data).await?;
            sent = tally;
            report(sent.rows);
        }
        copy.finish().await.map(|_| sent)
    }

    async fn read_back(&mut self, table: &Table, mut report: impl FnMut(u64)) -> sqlx::Result<Tally> {
        let (mut tally, mut reported) = (Tally::default(), 0);
        let mut messages = self.connection.copy_out_raw(&table.copy("TO STDOUT")).await?;
        // The protocol puts each row in a message of its own. The header comes with the first.
        while let Some(message) = messages.try_next().await? {
            let row = message.strip_prefix(HEADER).unwrap_or(&message);
            if row != TRAILER {
                tally.add(row);
            }
            if row == TRAILER || tally.bytes - reported >= CHUNK_BYTES as u64 {
                reported = tally.bytes;
                report(tally.rows);
            }
        }
        Ok(tally)
    }

    /// Moves each counter past what was copied, first. That of the epochs is moved when a node joins.
    async fn commit(&mut self) -> sqlx::Result<()> {
        let counters = ["conversations", "attachments", "notices"]
            .map(|table| format!("SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table};"));
        self.connection.execute(AssertSqlSafe(counters.concat() + "COMMIT")).await.map(drop)
    }
}
