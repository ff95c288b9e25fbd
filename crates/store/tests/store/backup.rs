//! Copies of a SQLite store.

use std::{fs, path::Path};

use futures_util::FutureExt;
use tempfile::{TempDir, tempdir};

use crate::support::*;

fn restore(backup: &Path) -> (SqliteStore, TempDir) {
    let directory = tempdir().unwrap();
    fs::copy(backup, directory.path().join("throughline.db")).unwrap();
    (SqliteStore::open(&directory).unwrap(), directory)
}

#[tokio::test]
async fn a_backup_under_load_is_of_one_moment_and_has_all_that_was_acknowledged() {
    let (directory, backups) = (tempdir().unwrap(), tempdir().unwrap());
    let (store, keys) = (SqliteStore::open(&directory).unwrap(), ["a", "b"].map(|id| key("ada", id)));
    let (text, mut written) = ("words ".repeat(20_000), 0);
    let mut write_both = async || {
        for key in &keys {
            let record = said(&format!("{}{written}", key.id), &text);
            store.append(Append::new(key, 0, written, &[record], &head())).await.unwrap();
        }
        written += 1;
    };
    for _ in 0..20 {
        write_both().await;
    }
    let (from, file) = (directory.path().to_owned(), backups.path().join("chat.db"));
    let mut copying = tokio::task::spawn_blocking(move || (SqliteStore::back_up(from, &file).unwrap(), file));
    let (backup, file) = loop {
        write_both().await;
        if let Some(done) = (&mut copying).now_or_never() {
            break done.unwrap();
        }
    };
    assert_eq!(backup, Backup { conversations: 2, bytes: file.metadata().unwrap().len() });

    let (restored, place) = restore(&file);
    let mut lengths = Vec::new();
    for key in &keys {
        let records = Store::read(&restored, key, 0..u64::MAX, usize::MAX).await.unwrap();
        assert_eq!(restored.length(key).await, Ok(records.len() as u64));
        lengths.push(records.len());
    }
    assert!(lengths[1] >= 20 && (lengths[1]..=lengths[1] + 1).contains(&lengths[0]), "{lengths:?}");
    assert!(place.path().join("throughline.db-wal").exists(), "readers would hold up commits");
}

#[tokio::test]
async fn epochs_go_on_growing_however_often_a_backup_is_restored() {
    let (directory, a) = (tempdir().unwrap(), key("ada", "a"));
    let file = directory.path().join("chat.db");
    drop(SqliteStore::open(&directory).unwrap());
    SqliteStore::back_up(&directory, &file).unwrap();
    let mut epochs = vec![SqliteStore::open(&directory).unwrap().load(&a).await.unwrap().epoch];
    for _ in 0..2 {
        let (restored, _place) = restore(&file);
        epochs.push(restored.load(&a).await.unwrap().epoch);
    }
    assert!(epochs.is_sorted_by(|older, newer| older < newer), "{epochs:?}");
    assert!(epochs[0] == 1 && epochs[2] < 1 << 53, "JavaScript must count them exactly: {epochs:?}");
}

#[tokio::test]
async fn a_store_that_cannot_be_copied_leaves_no_file() {
    let (directory, backups) = (tempdir().unwrap(), tempdir().unwrap());
    fill(&SqliteStore::open(&directory).unwrap(), &key("ada", "a")).await;
    let database = directory.path().join("throughline.db");
    let (whole, back_up) =
        (fs::read(&database).unwrap(), || SqliteStore::back_up(&directory, backups.path().join("chat.db")));

    let mut wiped = whole.clone();
    wiped[3 * 4096..4 * 4096].fill(0xff);
    fs::write(&database, wiped).unwrap();
    assert!(matches!(back_up(), Err(BackupError::Copy(..))));

    // Every page can be read, but a row no longer agrees with its index.
    let mut changed = whole;
    let row = changed.windows(8).position(|bytes| bytes == b"adaa/not").unwrap();
    changed[row] = b'e';
    fs::write(&database, changed).unwrap();
    assert!(matches!(back_up(), Err(BackupError::Damaged(_))));
    assert_eq!(backups.path().read_dir().unwrap().count(), 0);
}
