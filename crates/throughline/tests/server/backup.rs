//! `throughline backup`, and restoring what it wrote.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

#[tokio::test]
async fn a_backup_of_a_running_server_restores_its_prompts_and_runs_for_tabs_that_stayed_open() {
    let mut scene = Scene::on_sqlite(TOOLS).await;
    scene.ask("pay").await.call("1", "pay", json!({ "amount": 1 })).finish();
    let calls = scene.tab.prompted().await;
    scene.api.send(json!({ "conversationId": "b", "content": "still running" })).await.ok();
    let _unanswered = scene.model.next().await;

    let (backups, data) = (scene.directory.path().join("backups"), scene.directory.path().join(".throughline"));
    fs::create_dir(&backups).unwrap();
    // It needs none of the variables that the rest of the config reads.
    let (succeeded, output) = run(throughline(scene.directory.path()).args(["backup", "backups"])).await;
    assert!(succeeded, "{output}");
    let [file] = Vec::from_iter(backups.read_dir().unwrap().map(Result::unwrap)).try_into().unwrap();
    assert_contains(&output, &format!("backups/{}: 2 conversations", file.file_name().display()));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    // The tab goes on to later epochs than the backup knows of.
    scene.api.delete("b").await.ok();
    scene.api.rename("a", "Later").await.ok();
    scene.crash().await;
    assert_eq!(scene.tab.session.title.as_deref(), Some("Later"));

    scene.server.kill().await;
    fs::rename(&data, data.with_extension("old")).unwrap();
    fs::create_dir(&data).unwrap();
    fs::copy(file.path(), data.join("throughline.db")).unwrap();
    scene.start_again().await;
    assert_eq!(scene.tab.session.title, None);
    let mut resumed = scene.model.next().await;
    assert_eq!(history(&resumed), ["user: still running"]);
    resumed.text("Resumed.").finish();
    scene.api.decide(&calls[0], "approve").await.ok();
    scene.tools.next().await.respond("paid");
    assert_eq!(results(&scene.conclude("Paid.").await), ["paid"]);
    scene.finish().await;
}

#[tokio::test]
async fn a_backup_that_cannot_be_made_says_why_and_writes_nothing() {
    let directory = directory_with("");
    let names = || Vec::from_iter(directory.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
    let refused = async |arguments: &[&str], cause| {
        let before = names();
        let (succeeded, output) = run(throughline(directory.path()).arg("backup").args(arguments)).await;
        assert!(!succeeded && names() == before, "{output}");
        assert_contains(&output, cause);
    };
    refused(&["chat.db"], "there is no Throughline store in").await;

    drop(SqliteStore::open(directory.path().join(".throughline")).unwrap());
    fs::write(directory.path().join("chat.db"), "an older backup").unwrap();
    refused(&["chat.db"], "chat.db exists already").await;
    assert_eq!(fs::read(directory.path().join("chat.db")).unwrap(), b"an older backup");
    refused(&["absent/"], "cannot write absent/throughline-").await;

    fs::write(directory.path().join("big.toml"), "[cluster]\npostgres = \"postgres://127.0.0.1/chat\"").unwrap();
    refused(&["new.db", "--config", "big.toml"], "pg_dump").await;
}
