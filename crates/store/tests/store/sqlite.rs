//! What is particular to a SQLite file.

use std::fs;

use tempfile::{TempDir, tempdir};

use crate::support::*;

fn open() -> (SqliteStore, TempDir) {
    let directory = tempdir().unwrap();
    (SqliteStore::open(&directory).unwrap(), directory)
}

fn raw(directory: &TempDir) -> rusqlite::Connection {
    rusqlite::Connection::open(directory.path().join("throughline.db")).unwrap()
}

fn is_in_files(directory: &TempDir, text: &str) -> bool {
    let mut files = fs::read_dir(directory).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    files.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

async fn until_scrubbed(directory: &TempDir, text: &str) {
    until(async || !is_in_files(directory, text)).await;
}

#[tokio::test]
async fn a_reopened_store_has_its_unfinished_work_and_greater_epochs() {
    let ((store, directory), a) = (open(), key("ada", "a"));
    append(&store, &a, 0, &[said("1", "one")], Head { unfinished: true, ..head() }).await;
    let first = store.load(&a).await.unwrap();
    drop(store);

    let store = SqliteStore::open(&directory).unwrap();
    let loaded = store.load(&a).await.unwrap();
    assert_eq!(loaded.records, first.records);
    assert!(loaded.epoch > first.epoch);
    assert_eq!(store.unfinished().await.unwrap(), [a]);
}

#[tokio::test]
async fn a_deleted_conversation_leaves_no_row_and_no_text() {
    let ((store, directory), a) = (open(), key("ada", "a"));
    fill(&store, &a).await;
    assert!(is_in_files(&directory, "private words"));
    store.delete(&a, None).await.unwrap();
    until_scrubbed(&directory, "private words").await;
    for table in CONVERSATION_TABLES {
        let rows: u32 =
            raw(&directory).query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap();
        assert_eq!(rows, 0, "{table}");
    }
}

#[tokio::test]
async fn a_long_reader_holds_up_no_commit_and_deleted_text_goes_when_it_does() {
    let ((store, directory), a) = (open(), key("ada", "a"));
    fill(&store, &a).await;
    let reader = raw(&directory);
    reader.execute_batch("BEGIN; SELECT count(*) FROM records").unwrap();
    store.delete(&a, None).await.unwrap();
    append(&store, &a, 0, &[said("1", "new")], head()).await;
    assert!(is_in_files(&directory, "private words"));
    reader.execute_batch("COMMIT").unwrap();
    until_scrubbed(&directory, "private words").await;
}

#[tokio::test]
async fn a_backup_has_none_of_the_old_copies_that_moving_rows_leaves() {
    let ((store, directory), backups, mut random) = (open(), tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let mut keys = Vec::from_iter((0..200).map(|id| key(["ada", "bob", "eve"][id % 3], &id.to_string())));
    for position in 0..8 {
        random.shuffle(&mut keys);
        let texts = Vec::from_iter(keys.iter().map(|key| format!("{}'s words ", key.user).repeat(random.usize(1..60))));
        let say = async |(key, text): (&ConversationKey, &String)| {
            append(&store, key, position, &[said(&format!("{}.{position}", key.id), text)], head()).await
        };
        join_all(keys.iter().zip(&texts).map(say)).await;
    }
    join_all(keys.iter().filter(|key| &*key.user != "eve").map(|key| store.delete(key, None))).await;
    SqliteStore::back_up(&directory, backups.path().join("chat.db")).unwrap();
    assert_eq!(
        ["ada", "bob", "eve"].map(|user| is_in_files(&backups, &format!("{user}'s words"))),
        [false, false, true]
    );
}

#[tokio::test]
async fn a_locked_database_refuses_writes_and_then_recovers() {
    let ((store, directory), a) = (open(), key("ada", "a"));
    let (records, intruder) = ([said("1", "hi")], raw(&directory));
    let head = head();
    let first = Append::new(&a, 0, 0, &records, &head);
    intruder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(matches!(store.append(first).await, Err(StoreError::Unavailable(_))));
    drop(intruder);
    assert_eq!(store.append(first).await, Ok(()));
}

#[test]
fn a_second_server_is_refused_but_the_secret_can_be_read_beside_the_first() {
    let (_store, directory) = open();
    assert!(matches!(SqliteStore::open(&directory), Err(OpenError::InUse(_))));
    assert_eq!(SqliteStore::secret(&directory, "first").unwrap(), "first");
    assert_eq!(SqliteStore::secret(&directory, "second").unwrap(), "first");
}

#[test]
fn a_newer_or_foreign_file_is_refused_untouched() {
    let changes = [("user_version = 99", "format version 99"), ("application_id = 5", "not a Throughline")];
    for ((change, complaint), has_crashed) in changes.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let (store, directory) = open();
        drop(store);
        let other = raw(&directory);
        other.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_crashed).unwrap();
        other.execute_batch(&format!("PRAGMA {change}")).unwrap();
        drop(other);
        let files = || ["throughline.db", "throughline.db-wal"].map(|name| fs::read(directory.path().join(name)).ok());
        let before = files();
        assert_eq!(before[1].is_some(), has_crashed);
        assert!(SqliteStore::open(&directory).err().unwrap().to_string().contains(complaint));
        assert!(files() == before);
    }
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_a_new_store() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempdir().unwrap();
    let directory = parent.path().join("données/store");
    let _store = SqliteStore::open(&directory).unwrap();
    let files = fs::read_dir(&directory).unwrap().map(|file| file.unwrap().path());
    for path in files.chain([directory.clone()]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
