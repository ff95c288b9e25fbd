//! Several nodes on one database.

use std::assert_matches;

use super::*;

fn command(number: u8) -> CommandId {
    CommandId([number; 16])
}

async fn two_nodes() -> (PostgresStore, PostgresStore, Postgres) {
    let server = Postgres::start().await;
    (node(&server).await, node(&server).await, server)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn only_the_owner_writes_and_only_in_the_newest_epoch() {
    let ((one, two, _server), a) = (two_nodes().await, key("ada", "a"));
    let old = append(&one, &a, 0, &[said("1", "hi")], head()).await;
    assert_eq!(two.owner(&a).await, Ok(Some(id(&one))));
    assert_eq!(two.load(&a).await, Err(StoreError::Fenced));
    assert_eq!(two.delete(&a, None).await, Err(StoreError::Fenced));
    assert_eq!(say(&two, &a, old, 1).await, Err(StoreError::Fenced));

    let new = one.load(&a).await.unwrap().epoch;
    assert_eq!(say(&one, &a, old, 0).await, Err(StoreError::Fenced), "not a conflict, though the length differs");
    one.release(&a, old, false).await.unwrap();
    assert_eq!(say(&one, &a, new, 1).await, Ok(()));
    one.release(&a, new, false).await.unwrap();
    assert_eq!((two.owner(&a).await, two.unfinished().await), (Ok(None), Ok(vec![])));
    assert_eq!(say(&one, &a, new, 2).await, Err(StoreError::Fenced));
    let loaded = two.load(&a).await.unwrap();
    assert!(loaded.epoch > new && !loaded.was_orphan);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_sub_agents_conversation_goes_with_its_root() {
    let ((one, two, _server), a) = (two_nodes().await, key("ada", "a"));
    let child = a.child("x");
    assert_eq!(one.load(&child).await, Err(StoreError::Fenced));
    let root_epoch = append(&one, &a, 0, &[said("1", "hi")], head()).await;
    let epoch = append(&one, &child, 0, &[said("2", "hi")], Head { unfinished: true, ..head() }).await;
    assert_eq!(two.load(&child).await, Err(StoreError::Fenced));
    one.release(&a, root_epoch, false).await.unwrap();
    assert_eq!(say(&one, &child, epoch, 1).await, Err(StoreError::Fenced));
    assert_eq!(two.unfinished().await, Ok(vec![]));
    two.load(&a).await.unwrap();
    assert_eq!(two.load(&child).await.unwrap().records.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deleted_conversation_is_a_placeholder_until_it_is_released() {
    let ((one, two, server), a) = (two_nodes().await, key("ada", "a"));
    fill(&one, &a).await;
    let epoch = one.load(&a).await.unwrap().epoch;
    one.delete(&a, None).await.unwrap();
    assert_eq!(two.owner(&a).await, Ok(Some(id(&one))));
    assert_eq!(one.list(&a.user, None, 9).await, Ok(vec![]));
    assert_eq!(one.write_file(file(&folder(&a), "/f", "")).await, Ok(Err(WriteRefusal::Missing)));
    assert_eq!(say(&one, &a, epoch, 0).await, Ok(()));

    one.delete(&a, None).await.unwrap();
    one.load(&a.child("never written")).await.unwrap();
    // If clients may not have heard of the deletion, the row stays for the next owner to tell them.
    one.release(&a, epoch, true).await.unwrap();
    assert_eq!(two.unfinished().await.unwrap(), std::slice::from_ref(&a));
    two.release(&a, two.load(&a).await.unwrap().epoch, false).await.unwrap();
    for table in CONVERSATION_TABLES {
        assert_eq!(server.sql(&format!("SELECT count(*) FROM throughline.{table}")).await, "0", "{table}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_is_unfinished_unheard_or_resigned_becomes_an_orphan() {
    let (one, two, _server) = two_nodes().await;
    let [unheard, running, kept] = ["unheard", "running", "kept"].map(|id| key("ada", id));
    let epoch = append(&one, &unheard, 0, &[said("1", "hi")], head()).await;
    one.release(&unheard, epoch, true).await.unwrap();
    let epoch = append(&one, &running, 0, &[said("2", "hi")], Head { unfinished: true, ..head() }).await;
    one.release(&running, epoch, false).await.unwrap();
    append(&one, &kept, 0, &[said("3", "hi")], Head { unfinished: true, ..head() }).await;
    assert_eq!(two.unfinished().await.unwrap(), [running.clone(), unheard.clone()]);
    assert!(two.load(&running).await.unwrap().was_orphan);

    one.resign().await.unwrap();
    assert_eq!(two.unfinished().await.unwrap(), [kept.clone(), unheard]);
    assert_eq!(two.owner(&kept).await, Ok(None));
    assert_matches!(one.load(&kept).await, Err(StoreError::Unavailable(_)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_successor_of_a_dead_node_adopts_its_work_but_not_before_its_lease_ends() {
    let (server, a) = (Postgres::start().await, key("ada", "a"));
    let dead = node_with(&server, SHORT).await;
    append(&dead, &a, 0, &[said("1", "hi")], Head { unfinished: true, ..head() }).await;
    let valid_until = dead.lease().borrow().valid_until;
    drop(dead);
    let successor = node_with(&server, SHORT).await;
    until(async || successor.unfinished().await == Ok(vec![a.clone()])).await;
    assert!(Instant::now() > valid_until);
    assert!(successor.load(&a).await.unwrap().was_orphan);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_node_whose_lease_was_revoked_is_fenced_and_takes_a_new_id() {
    let ((one, _, server), a) = (two_nodes().await, key("ada", "a"));
    let (epoch, old) = (append(&one, &a, 0, &[said("1", "hi")], head()).await, id(&one));
    renewed(&one).await;
    server.sql("DELETE FROM throughline.nodes").await;
    assert_matches!(say(&one, &a, epoch, 1).await, Err(StoreError::Fenced | StoreError::Unavailable(_)));
    one.lease().wait_for(|lease| lease.node != old).await.unwrap();
    assert_eq!(say(&one, &a, epoch, 1).await, Err(StoreError::Fenced));
    let loaded = one.load(&a).await.unwrap();
    assert_eq!((loaded.was_orphan, loaded.records.len()), (true, 1));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lease_is_not_revoked_under_a_commit_in_flight() {
    let ((one, _, server), a) = (two_nodes().await, key("ada", "a"));
    let epoch = one.load(&a).await.unwrap().epoch;
    let held = hold_users(&server).await;
    let revoke = async {
        until_waiting(&server, 1).await;
        let left =
            server.sql("SET search_path = throughline; SELECT revoke_lapsed('infinity'); SELECT id FROM nodes").await;
        drop(held);
        left.trim().to_owned()
    };
    assert_eq!(tokio::join!(say(&one, &a, epoch, 0), revoke), (Ok(()), id(&one).to_string()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_command_is_committed_once_or_barred() {
    let ((one, two, server), a) = (two_nodes().await, key("ada", "a"));
    let epoch = one.load(&a).await.unwrap().epoch;
    let send = async |position, message, number| {
        let (records, receipt, command) = ([said(message, "hi")], receipt(message), Some(command(number)));
        one.append(Append { receipt: Some(&receipt), command, ..Append::new(&a, epoch, position, &records, &head()) })
            .await
    };
    assert_eq!(send(0, "m", 1).await, Ok(()));
    assert_eq!(send(0, "m", 1).await, Err(StoreError::Conflict), "a repeat learns that it was committed");
    assert_eq!(send(1, "n", 1).await, Err(StoreError::Settled));
    assert_eq!(send(1, "m", 2).await, Err(StoreError::MessageIdTaken));
    assert_eq!((two.settle(command(1)).await, two.settle(command(2)).await), (Ok(true), Ok(false)));
    assert_eq!(send(1, "n", 2).await, Err(StoreError::Settled));
    assert_eq!(one.delete(&a, Some(command(2))).await, Err(StoreError::Settled));
    assert_eq!((two.settle(command(2)).await, one.length(&a).await), (Ok(false), Ok(1)));
    assert_eq!(one.delete(&a, Some(command(3))).await, Ok(()));
    assert_eq!(two.settle(command(3)).await, Ok(true));

    server.sql("UPDATE throughline.commands SET created_at = now() - interval '1 hour' WHERE is_committed").await;
    until(async || server.sql("SELECT count(*) FROM throughline.commands").await == "1").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn settling_agrees_with_the_append_that_it_races() {
    let (one, two, _server) = two_nodes().await;
    let race = async |number: u8| {
        let a = key(&format!("user {number}"), "a");
        let (epoch, records, head) = (one.load(&a).await.unwrap().epoch, [said("1", "hi")], head());
        let append = Append { command: Some(command(number)), ..Append::new(&a, epoch, 0, &records, &head) };
        let (appended, is_committed) = tokio::join!(one.append(append), two.settle(command(number)));
        assert_eq!(appended, if is_committed.unwrap() { Ok(()) } else { Err(StoreError::Settled) });
    };
    join_all((0..=255).map(race)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_that_race_share_owners_rates_and_notices_exactly_and_never_deadlock() {
    let (one, two, server) = two_nodes().await;
    let work = async |node: &PostgresStore, order: Vec<u32>| {
        let sends = order.into_iter().map(async |n| {
            let (key, id) = (key(&format!("user {}", n % 20), &format!("c{n}")), n.to_string());
            let extras = Extras { now: 1, rate: Some(7), notices: vec![notice(&id, "hook")], receipt: None };
            add(node, &key, &[said(&id, "hi"), used(1, 0)], extras).await
        });
        join_all(sends).await
    };
    let (first, second) = tokio::join!(work(&one, (0..600).collect()), work(&two, (0..600).rev().collect()));
    let count = |is: fn(&&Result<(), StoreError>) -> bool| first.iter().chain(&second).filter(is).count();
    assert_eq!(count(|sent| matches!(sent, Err(StoreError::Fenced))), 600);
    assert_eq!(count(|sent| sent.is_ok()), 20 * 7);
    assert_eq!(count(|sent| matches!(sent, Err(StoreError::RateLimited { .. }))), 600 - 20 * 7);
    assert_eq!(server.sql("SELECT DISTINCT input_tokens FROM throughline.usage").await, "7");
    let commits: u32 = server.sql("SELECT sum(last_group) FROM throughline.writers").await.parse().unwrap();
    assert!(commits < 600, "1,800 writes took {commits} commits");

    let takers = (0..40).map(|n| [&one, &two][n % 2].take_due(1, 2, "hook", 10));
    let mut taken: Vec<_> =
        join_all(takers).await.into_iter().flat_map(Result::unwrap).map(|due| due.notice.id).collect();
    assert_eq!(taken.len(), 20 * 7);
    taken.sort();
    assert!(taken.windows(2).all(|pair| pair[0] != pair[1]));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_value_that_postgres_cannot_take_fails_only_its_own_append() {
    let ((one, _, _server), mut random) = (two_nodes().await, fastrand::Rng::with_seed(1));
    let too_long: String = (0..9000).map(|_| random.alphanumeric()).collect();
    let sends =
        ["a", &too_long, "b"].map(async |id| add(&one, &key("ada", id), &[said(id, "")], Extras::default()).await);
    assert_matches!(join_all(sends).await[..], [Ok(()), Err(StoreError::Unavailable(_)), Ok(())]);
}
