//! The store's promises: those that both databases keep, and those of each.

/// Makes a test for each database from each function that takes a store.
macro_rules! on_both {
    ($(async fn $name:ident($store:ident: &dyn Store) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn run($store: &dyn Store) $body

            #[tokio::test]
            async fn on_sqlite() {
                let directory = tempfile::tempdir().unwrap();
                run(&SqliteStore::open(&directory).unwrap()).await;
            }

            #[cfg(all(unix, feature = "postgres"))]
            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn on_postgres() {
                let server = throughline_services::Postgres::start().await;
                run(&crate::postgres::node(&server).await).await;
            }
        }
    )*};
}

mod backup;
mod belongings;
mod erasure;
mod format;
mod log;
#[cfg(all(unix, feature = "postgres"))]
mod postgres;
mod sqlite;
mod support;
