//! From SQLite to PostgreSQL, and from a dump.

use std::collections::HashSet;

use tempfile::{TempDir, tempdir};

use super::{equivalence::operate, *};

async fn filled_directory() -> TempDir {
    let directory = tempdir().unwrap();
    let store = SqliteStore::open(&directory).unwrap();
    fill(&store, &key("zoe", "a")).await;
    store.erasure().delete_user(&"gone".into(), 1).await.unwrap();
    directory
}

async fn copy(directory: &TempDir, server: &Postgres) -> Result<Totals, CopyError> {
    copy_to_postgres(directory, &server.url(), drop).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_goes_on_as_the_original_would() {
    let (server, directory, zoe) = (Postgres::start().await, filled_directory().await, key("zoe", "a"));
    let sqlite = SqliteStore::open(&directory).unwrap();
    for seed in 5000..5400 {
        operate(&sqlite, seed).await;
    }
    // Larger than a chunk.
    let long = ["3", "4", "5"].map(|id| said(id, &"long words ".repeat(70_000)));
    append(&sqlite, &zoe.child("helper"), 1, &long, Head { unfinished: true, ..head() }).await;
    let epoch = append(&sqlite, &zoe, 3, &[used(1, 1)], Head { unfinished: true, ..head() }).await;
    drop(sqlite);
    SqliteStore::secret(&directory, "original").unwrap();
    PostgresStore::secret(&server.url(), SIGNING_SECRET, "made before the copy").await.unwrap();

    let mut reports = Vec::new();
    let totals = copy_to_postgres(&directory, &server.url(), |progress| reports.push(progress)).await.unwrap();
    let counts = "SELECT count(*), sum(length) FROM throughline.conversations";
    assert_eq!(server.sql(counts).await, format!("{}|{}", totals.conversations, totals.records));
    assert!(reports.is_sorted_by_key(|progress| (progress.stage == Stage::Verifying, progress.rows)));
    for stage in [Stage::Copying, Stage::Verifying] {
        assert!(reports.contains(&Progress { stage, rows: totals.rows, total_rows: totals.rows }));
    }

    let (sqlite, postgres) = (SqliteStore::open(&directory).unwrap(), node(&server).await);
    assert_eq!(PostgresStore::secret(&server.url(), SIGNING_SECRET, "new").await.unwrap(), "original");
    let unfinished = async |store: &dyn Store| HashSet::<_>::from_iter(store.unfinished().await.unwrap());
    assert_eq!(unfinished(&postgres).await, unfinished(&sqlite).await);
    let loaded = postgres.load(&zoe).await.unwrap();
    assert!(loaded.was_orphan && loaded.epoch > epoch);
    assert!(postgres.load(&zoe.child("helper")).await.unwrap().records[1..] == long);
    let second = add(&postgres, &zoe, &[said("6", "")], Extras { now: 2, rate: Some(1), ..Extras::default() }).await;
    assert_eq!(second, Err(StoreError::RateLimited { wait_millis: 59_999 }));
    for seed in 6000..6600 {
        assert_eq!(operate(&postgres, seed).await, operate(&sqlite, seed).await, "operation {seed}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_table_is_left_behind() {
    let (server, directory) = (Postgres::start().await, filled_directory().await);
    copy(&directory, &server).await.unwrap();
    let file = rusqlite::Connection::open(directory.path().join("throughline.db")).unwrap();
    let mut tables =
        file.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'settings'").unwrap();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let rows: u32 = file.query_one(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap();
        let copied =
            server.sql(&format!("SELECT count(*) FROM throughline.{}", table.replace("message_rates", "users"))).await;
        assert!(rows > 0 && copied == rows.to_string(), "{table}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_that_differs_is_not_kept() {
    let (server, directory) = (Postgres::start().await, filled_directory().await);
    PostgresStore::secret(&server.url(), SIGNING_SECRET, "before").await.unwrap();
    for (damage, rows_left) in [("NEW.body = set_byte(NEW.body, 3, 0); RETURN NEW", 4), ("RETURN NULL", 3)] {
        let trigger = format!(
            "CREATE OR REPLACE FUNCTION damage() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {damage}; END';
             CREATE OR REPLACE TRIGGER damage BEFORE INSERT ON throughline.records
             FOR EACH ROW WHEN (NEW.position = 1) EXECUTE FUNCTION damage()"
        );
        server.sql(&trigger).await;
        let error = copy(&directory, &server).await.unwrap_err();
        assert!(
            matches!(error, CopyError::Mismatch { table: "records", original: 4, copied } if copied == rows_left),
            "{error}"
        );
        assert_eq!(server.sql("SELECT count(*) FROM throughline.conversations").await, "0");
        assert_eq!(PostgresStore::secret(&server.url(), SIGNING_SECRET, "after").await.unwrap(), "before");
    }
    server.sql("DROP FUNCTION damage CASCADE").await;
    assert_eq!(copy(&directory, &server).await.unwrap().records, 4);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_needs_a_store_at_rest_and_an_empty_target_at_rest() {
    let (server, directory, empty) = (Postgres::start().await, filled_directory().await, tempdir().unwrap());
    assert!(matches!(copy(&empty, &server).await, Err(CopyError::Source(OpenError::Missing(_)))));
    assert_eq!(empty.path().read_dir().unwrap().count(), 0);

    let running = SqliteStore::open(&directory).unwrap();
    assert!(matches!(copy(&directory, &server).await, Err(CopyError::Source(OpenError::InUse(_)))));
    drop(running);

    let live = node(&server).await;
    live.load(&key("ada", "only looked at")).await.unwrap();
    assert!(matches!(copy(&directory, &server).await, Err(CopyError::TargetInUse)));
    live.resign().await.unwrap();
    assert_eq!(copy(&directory, &server).await.unwrap().conversations, 2);
    assert!(matches!(copy(&directory, &server).await, Err(CopyError::TargetNotEmpty)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_restored_dump_has_its_conversations_and_gives_epochs_that_no_client_has_seen() {
    let (server, a) = (Postgres::start().await, key("ada", "a"));
    let original = node_with(&server, SHORT).await;
    fill(&original, &a).await;
    let url = server.restored_backup().await;
    original.load(&a).await.unwrap();
    let seen = original.load(&a).await.unwrap();

    let options = PostgresOptions { lease: SHORT, is_alone: true, ..PostgresOptions::default() };
    let restored = PostgresStore::connect(&url, options).await.unwrap().load(&a).await.unwrap();
    assert!(restored.records == seen.records && restored.epoch > seen.epoch && restored.epoch < 1 << 53);
}
