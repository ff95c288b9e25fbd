//! Stale conversations and deleted users, on both databases.

use crate::support::*;

const DAY: u64 = Day::MILLIS;

async fn spend(store: &dyn Store, user: &str, now: u64) {
    store.usage().spend(&user.into(), now, Spent { input_tokens: 1, ..Spent::default() }).await.unwrap();
}

async fn days(store: &dyn Store, user: &str) -> Vec<u64> {
    store.usage().days(&user.into(), Day(0)).await.unwrap().iter().map(|(day, _)| day.0).collect()
}

fn shared(user: &str) -> Folder {
    Folder { user: user.into(), conversation: None }
}

on_both! {
    async fn a_search_finds_each_stale_conversation_once_in_bounded_steps(store: &dyn Store) {
        let create = async |key: ConversationKey, updated_at, unfinished| {
            append(store, &key, 0, &[used(0, 0)], Head { updated_at, unfinished, ..head() }).await;
        };
        create(key("ada", "old"), 9, false).await;
        create(key("ada", "running"), 9, true).await;
        create(key("ada", "running/helper"), 9, false).await;
        store.load(&key("ada", "only looked at")).await.unwrap();
        join_all((0..2000).map(|id| create(key("bob", &id.to_string()), 10, false))).await;
        create(key("bob", "old"), 0, false).await;

        let (mut steps, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            let stale = store.erasure().find_stale(10, from).await.unwrap();
            steps.push(stale.keys);
            next = stale.next;
        }
        assert_eq!(steps, [vec![key("ada", "old")], vec![key("bob", "old")], vec![]]);
    }

    async fn a_user_is_deleted_only_once_they_have_no_conversation_and_others_keep_theirs(store: &dyn Store) {
        let belongings = async |user: &str| {
            let upload = store.attachments().read(&user.into(), &"unsent".into()).await.unwrap();
            (store.files().list_files(&shared(user)).await.unwrap().len(), upload.is_some(), days(store, user).await)
        };
        for user in ["ada", "bob"] {
            store.files().write_file(file(&shared(user), "notes", "text")).await.unwrap().unwrap();
            upload(store, user, "unsent", 1, 100).await.unwrap();
            spend(store, user, 0).await;
            spend(store, user, DAY).await;
        }
        let a = key("ada", "a");
        append(store, &a, 0, &[said("1", "hi")], head()).await;
        assert_eq!(store.erasure().delete_user(&a.user, DAY).await, Ok(false));
        assert_eq!(belongings("ada").await, (1, true, vec![1, 0]));

        store.delete(&a, None).await.unwrap();
        assert_eq!(store.erasure().delete_user(&a.user, DAY).await, Ok(true));
        assert_eq!(belongings("ada").await, (0, false, vec![1]));
        assert_eq!(belongings("bob").await, (1, true, vec![1, 0]));
    }

    async fn a_deleted_conversation_cannot_write_a_shared_file(store: &dyn Store) {
        let a = key("ada", "a");
        let write = FileWrite { writer: Some(a.id.clone()), ..file(&shared("ada"), "notes", "text") };
        append(store, &a, 0, &[said("1", "hi")], head()).await;
        assert_eq!(store.files().write_file(write.clone()).await, Ok(Ok(())));
        store.delete(&a, None).await.unwrap();
        assert_eq!(store.files().write_file(write).await, Ok(Err(WriteRefusal::Missing)));
    }

    async fn a_deleted_users_limits_hold_until_their_day_and_minute_are_over(store: &dyn Store) {
        let (a, erasure) = (key("ada", "a"), store.erasure());
        let send = async |now| add(store, &a, &[used(1, 1)], Extras { now, rate: Some(1), ..Extras::default() }).await;
        send(DAY - 2).await.unwrap();
        store.delete(&a, None).await.unwrap();
        erasure.delete_user(&a.user, DAY - 1).await.unwrap();
        // For a reply that the deletion cut short.
        spend(store, "ada", DAY).await;
        erasure.forget_deleted_users(DAY).await.unwrap();
        assert_eq!(send(DAY).await, Err(StoreError::RateLimited { wait_millis: 59_998 }));
        assert_eq!(days(store, "ada").await, [1, 0]);

        // She comes back, and what is counted after her last day stays.
        send(2 * DAY).await.unwrap();
        erasure.forget_deleted_users(2 * DAY + 1).await.unwrap();
        assert_eq!(send(2 * DAY + 1).await, Err(StoreError::RateLimited { wait_millis: 59_999 }));
        erasure.forget_deleted_users(9 * DAY).await.unwrap();
        assert_eq!(days(store, "ada").await, [2]);
    }

    async fn any_number_of_deleted_users_is_forgotten_at_once(store: &dyn Store) {
        let users = Vec::from_iter((0..150).map(|user| user.to_string()));
        join_all(users.iter().map(|user| spend(store, user, 0))).await;
        join_all(users[1..].iter().map(async |user| store.erasure().delete_user(&user[..].into(), 0).await.unwrap())).await;
        store.erasure().forget_deleted_users(DAY).await.unwrap();
        assert_eq!(join_all(users.iter().map(|user| days(store, user))).await.concat(), [0]);
    }
}
