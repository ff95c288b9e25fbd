//! PostgreSQL goes away, and comes back.

use std::assert_matches;

use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::*;

fn is_unavailable<T>(result: Result<T, StoreError>) -> bool {
    matches!(result, Err(StoreError::Unavailable(_)))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn commits_survive_a_crash_whatever_the_servers_default() {
    let server = Postgres::start_with(&[("synchronous_commit", "off"), ("wal_writer_delay", "10s")]).await;
    let (one, a) = (node(&server).await, key("ada", "a"));
    let epoch = append(&one, &a, 0, &[said("1", "hi")], head()).await;
    server.crash().await;
    assert!(is_unavailable(say(&one, &a, epoch, 1).await));
    assert!(is_unavailable(one.length(&a).await));
    server.start_again().await;
    assert_eq!(say(&one, &a, epoch, 1).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn connections_that_died_while_idle_go_unnoticed() {
    let (server, a) = (Postgres::start().await, key("ada", "a"));
    let one = node(&server).await;
    let epoch = append(&one, &a, 0, &[said("1", "hi")], head()).await;
    join_all((0..9).map(|_| one.length(&a))).await;
    server.stop().await;
    server.start_again().await;
    assert_eq!(say(&one, &a, epoch, 1).await, Ok(()));
    assert_eq!(one.settle(CommandId([1; 16])).await, Ok(false));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_outage_longer_than_the_lease_revokes_nobody() {
    let (server, a) = (Postgres::start().await, key("ada", "a"));
    let nodes = join_all((0..3).map(|_| node_with(&server, 2 * SHORT))).await;
    let ids: Vec<_> = nodes.iter().map(id).collect();
    let epoch = append(&nodes[0], &a, 0, &[said("1", "hi")], head()).await;
    let lapse = async || {
        let ends = nodes.iter().map(|node| node.lease().borrow().valid_until).max().unwrap();
        tokio::time::sleep_until((ends + SHORT / 2).into()).await;
        assert!(is_unavailable(say(&nodes[0], &a, epoch, 1).await));
    };
    // Long enough for each to have earned the right to revoke.
    let settle = async || {
        for _ in 0..4 {
            join_all(nodes.iter().map(renewed)).await;
        }
        assert_eq!(nodes.iter().map(id).collect::<Vec<_>>(), ids);
    };
    settle().await;
    server.freeze();
    lapse().await;
    server.thaw();
    settle().await;
    server.crash().await;
    lapse().await;
    server.start_again().await;
    settle().await;
    assert_eq!(say(&nodes[0], &a, epoch, 1).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_a_write_that_was_sent_has_an_unknown_outcome_and_its_repeat_finds_out() {
    let server = Postgres::start().await;
    let (one, a, b) = (node(&server).await, key("ada", "a"), key("ada", "b"));
    let (epoch, other) = (one.load(&a).await.unwrap().epoch, one.load(&b).await.unwrap().epoch);
    let stall =
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
                 CREATE TRIGGER stall AFTER INSERT ON throughline.records EXECUTE FUNCTION stall()";
    server.sql(stall).await;
    let behind = async {
        until(async || server.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'").await == "1")
            .await;
        server.freeze();
        tokio::join!(say(&one, &b, other, 0), one.length(&a))
    };
    let (sent, (queued, read)) = tokio::join!(say(&one, &a, epoch, 0), behind);
    assert_matches!(sent, Err(StoreError::OutcomeUnknown(_)));
    assert!(is_unavailable(queued) && is_unavailable(read));
    server.thaw();
    assert_eq!(say(&one, &a, epoch, 0).await, Err(StoreError::Conflict));
    assert_eq!((one.length(&a).await, one.length(&b).await), (Ok(1), Ok(0)));

    renewed(&one).await;
    assert_eq!(say(&one, &b, other, 0).await, Ok(()), "a slow commit is waited for while renewals go through");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_cannot_get_its_lock_is_refused_and_can_be_repeated() {
    let (server, a) = (Postgres::start().await, key("ada", "a"));
    let one = node(&server).await;
    let epoch = one.load(&a).await.unwrap().epoch;
    let held = hold_users(&server).await;
    assert!(is_unavailable(say(&one, &a, epoch, 0).await));
    drop(held);
    assert_eq!(say(&one, &a, epoch, 0).await, Ok(()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_group_cannot_run_after_a_later_one_of_its_writer() {
    let server = Postgres::start().await;
    let (one, mut late) = (node(&server).await, PgConnection::connect(&server.url()).await.unwrap());
    late.execute("SET search_path = throughline").await.unwrap();
    let group = |number: i64| {
        sqlx::query("CALL commit_group($1, 0, $2, '[]', '{}', NULL)").bind(id(&one).0 as i64).bind(number)
    };
    late.execute(group(2)).await.unwrap();
    assert!(late.execute(group(1)).await.unwrap_err().to_string().contains("a later group"));
}

/// A lone statement's transaction normally lasts until the client's Sync message.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_that_freezes_before_the_last_message_of_a_write_holds_no_lock() {
    let (server, a) = (Postgres::start().await, key("ada", "a"));
    let (frozen, other) = (node(&server).await, node(&server).await);
    let epoch = other.load(&a).await.unwrap().epoch;
    let writes = server.sql("SELECT json_agg(u) FROM (SELECT *, 'spend' AS kind FROM throughline.users) AS u").await;
    let mut socket = TcpStream::connect(("127.0.0.1", server.port())).await.unwrap();
    for (tag, body) in [
        ("", "\0\x03\0\0user\0throughline\0database\0postgres\0search_path\0throughline\0\0".into()),
        ("p", format!("{}\0", Postgres::PASSWORD)),
        ("P", format!("\0CALL commit_group({}, 0, 77, '{writes}', '{{}}', NULL)\0\0\0", id(&frozen))),
        ("B", "\0".repeat(8)),
        ("E", "\0".repeat(5)),
    ] {
        let length = (body.len() as u32 + 4).to_be_bytes();
        socket.write_all(&[tag.as_bytes(), &length, body.as_bytes()].concat()).await.unwrap();
    }
    until(async || server.sql("SELECT max(last_group) FROM throughline.writers").await == "77").await;
    assert_eq!(say(&other, &a, epoch, 0).await, Ok(()));
    assert_eq!(frozen.resign().await, Ok(()));
}
