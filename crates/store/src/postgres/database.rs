//! The database: its address, its connections' settings, and its format.

use std::time::Duration;

use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection, postgres::PgConnectOptions};
use url::Url;

use crate::StoreError;

/// The format's version is the number of these that have been applied. A released one is never edited.
const MIGRATIONS: &[&str] = &[concat!(
    include_str!("migrations/001_tables.sql"),
    include_str!("migrations/001_commits.sql"),
    include_str!("migrations/001_leases.sql"),
    include_str!("migrations/001_conversations.sql"),
    include_str!("migrations/001_belongings.sql"),
    include_str!("migrations/001_erasure.sql"),
)];

/// "Thrl", as an advisory lock.
const MIGRATION_LOCK: i32 = 0x5468_726c;
const FIRST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

/// Commits are durable whatever the server's default, and a stronger default is kept. Plans are made once, perhaps
/// while the tables are tiny, so they are held to the indexes.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);
    SET search_path = throughline;
    SET default_transaction_isolation = 'read committed';
    SET client_min_messages = error;
    SET lock_timeout = '2s';
    SET statement_timeout = '60s';
    SET idle_in_transaction_session_timeout = '60s';
    SET tcp_keepalives_idle = 60;
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET jit = off;";

const PARAMETERS: [&str; 12] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];

/// Why a PostgreSQL store could not be opened. None of these shows the password.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The URL cannot be used.
    #[error("the PostgreSQL URL is not valid: {0}")]
    Url(String),
    /// PostgreSQL could not be reached, or refused.
    #[error("cannot use PostgreSQL at {address}: {cause}")]
    Database {
        /// The host and port.
        address: String,
        /// What went wrong.
        cause: String,
    },
    /// The database's format is newer than this program's. It was left untouched.
    #[error(
        "the PostgreSQL store has format version {0}, but this Throughline reads version {known}",
        known = MIGRATIONS.len()
    )]
    Version(u32),
    /// Another server is running, and it or this one has to be the only one.
    #[error("another Throughline server uses this database, and several servers need NATS: configure it on each")]
    InUse,
}

#[derive(Clone)]
pub(super) struct Database(PgConnectOptions);

impl Database {
    /// Connects for the first time, and brings the format up to date.
    pub(super) async fn open(url: &str) -> Result<(Self, PgConnection), ConnectError> {
        let database = Self::at(url).map_err(ConnectError::Url)?;
        let connected = tokio::time::timeout(FIRST_CONNECTION_TIMEOUT, database.connect()).await;
        let connected = connected.map_err(|_| database.failed("it does not answer"))?;
        let mut connection = connected.map_err(|error| database.failed(error))?;
        match migrate(&mut connection).await.map_err(|error| database.failed(error))? {
            found if found > MIGRATIONS.len() => Err(ConnectError::Version(found as u32)),
            _ => Ok((database, connection)),
        }
    }

    fn at(url: &str) -> Result<Self, String> {
        let url = Url::parse(url).map_err(|error| error.to_string())?;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err("it must start with postgres://".into());
        }
        // Parts of such a password would be taken for the host or the database, which errors name.
        if url.path().contains('@') || url.fragment().is_some() || url.query_pairs().any(|(key, _)| key.contains('@')) {
            return Err("each of / ? # @ in its password must be percent-encoded".into());
        }
        // sqlx would log an unknown one with its value and go on, even past a misspelt `sslmode`.
        if let Some((unknown, _)) = url.query_pairs().find(|(key, _)| !PARAMETERS.contains(&&**key)) {
            return Err(format!("it has the parameter `{unknown}`, and can have only {}", PARAMETERS.join(", ")));
        }
        let options = PgConnectOptions::from_url(&url).map_err(|error| error.to_string())?;
        let name = options.get_application_name().unwrap_or("throughline").to_owned();
        Ok(Self(options.application_name(&name).disable_statement_logging()))
    }

    pub(super) async fn connect(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.0.connect().await?;
        connection.execute(SESSION).await?;
        Ok(connection)
    }

    pub(super) fn failed(&self, cause: impl ToString) -> ConnectError {
        ConnectError::Database {
            address: format!("{}:{}", self.0.get_host(), self.0.get_port()),
            cause: cause.to_string(),
        }
    }

    pub(super) fn refused(&self, error: StoreError) -> ConnectError {
        match error {
            StoreError::Unavailable(cause) | StoreError::OutcomeUnknown(cause) => self.failed(cause),
            other => self.failed(other),
        }
    }
}

async fn version(connection: &mut PgConnection) -> sqlx::Result<usize> {
    let exists = "SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'throughline' AND tablename = 'format')";
    if !sqlx::query_scalar(exists).fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    // A commit shows in the catalog a moment before other sessions learn the new names. Its lock outlasts that moment.
    let wait = format!("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock_shared({MIGRATION_LOCK})");
    connection.execute(AssertSqlSafe(wait)).await?;
    sqlx::query_scalar("SELECT version FROM format").fetch_one(connection).await.map(|found: i32| found as usize)
}

/// Gives the version afterwards. The script is one message and one transaction, which waits for no client.
async fn migrate(connection: &mut PgConnection) -> sqlx::Result<usize> {
    let found = version(connection).await?;
    if found >= MIGRATIONS.len() {
        return Ok(found);
    }
    let step = |(from, migration)| {
        format!(
            "IF (SELECT version FROM format) = {from} THEN
                 EXECUTE $migration${migration}$migration$;
                 UPDATE format SET version = version + 1;
             END IF;"
        )
    };
    let steps: String = MIGRATIONS.iter().enumerate().map(step).collect();
    // The schema is looked for first, so that a role that was given one needs no right to create it.
    let script = format!(
        "SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; SET LOCAL check_function_bodies = off;
         SELECT pg_advisory_xact_lock({MIGRATION_LOCK});
         DO $script$ BEGIN
             IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'throughline') THEN
                 CREATE SCHEMA throughline;
             END IF;
             CREATE TABLE IF NOT EXISTS throughline.format (version integer PRIMARY KEY);
             INSERT INTO format SELECT 0 WHERE NOT EXISTS (SELECT FROM format);
             {steps}
         END $script$"
    );
    connection.execute(AssertSqlSafe(script)).await?;
    version(connection).await
}
