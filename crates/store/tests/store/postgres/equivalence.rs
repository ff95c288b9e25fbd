//! The two databases give the same answers to random operations.

use fastrand::Rng;

use super::*;

const USERS: [&str; 3] = ["ada", "ada\0", "Éve"];
const NAMES: [&str; 6] = ["a", "a0", "B", "a/x", "a/x/y", "B/x"];
const TEXTS: [&str; 5] = ["", "x", "Zz", "é\0", "a longer text"];

fn pick<T: Copy>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())]
}

fn random_record(random: &mut Rng) -> Record {
    let (id, text) = (random.u8(..40).to_string(), pick(random, &TEXTS));
    match random.u8(..7) {
        0 => Record::Titled(text.into()),
        1 => Record::StateSet { middleware: text.into(), state: json!(id).into() },
        2 => used(pick(random, &[0, 3, u64::MAX / 3]), random.u64(..2)),
        3 => said_with(&id, text, &[pick(random, &TEXTS)]),
        4 => queued(said(&id, text)),
        _ => said(&id, text),
    }
}

/// Does the operation that `seed` picks, and describes the answer.
pub(super) async fn operate(store: &dyn Store, seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let mut key = key(pick(random, &USERS), pick(random, &NAMES));
    // The runtime always has the root loaded, and runs sub-agents only for one that exists.
    store.load(&key.root()).await.unwrap();
    if store.length(&key.root()).await == Ok(0) {
        key = key.root();
    }
    let (user, text, other) = (&key.user, pick(random, &TEXTS), pick(random, &TEXTS));
    let now = pick(random, &[0, 1, 59_999, 60_000, 70_000, Day::MILLIS]);
    let folder = Folder { user: user.clone(), conversation: random.bool().then(|| key.id.clone()) };
    let (files, attachments, outbox) = (store.files(), store.attachments(), store.outbox());
    match random.u8(..33) {
        0..10 => {
            let (epoch, length) = (store.load(&key).await.unwrap().epoch, store.length(&key).await.unwrap());
            let records: Vec<_> = (0..random.u8(1..4)).map(|_| random_record(random)).collect();
            let head = Head {
                title: random.bool().then(|| text.into()),
                status: pick(random, &[Status::Idle, Status::Interrupted]),
                updated_at: now,
                unfinished: random.bool(),
                resume_from: random.u64(..=length),
            };
            let receipt = records[0].message_id().filter(|_| random.bool()).map(|id| receipt(id));
            let append = Append {
                receipt: receipt.as_ref(),
                messages_per_minute: random.bool().then(|| random.u32(..4)),
                notices: &[notice(text, other), notice(other, other)][..random.usize(..3)],
                ..Append::new(&key, epoch, length + pick(random, &[0, 0, 0, 0, 1]), &records, &head)
            };
            format!("append {:?}", store.append(append).await)
        }
        10 => format!("load {:?}", store.load(&key).await.map(|loaded| (loaded.slots, loaded.start, loaded.records))),
        11 => {
            let range = random.u64(..4)..pick(random, &[2, 5, u64::MAX]);
            format!("read {:?}", store.read(&key, range, pick(random, &[0, 250, usize::MAX])).await)
        }
        12 => format!("find {:?}", store.find_message(user, &random.u8(..40).to_string().into()).await),
        13 => {
            let after = random.bool().then(|| (now, key.id.clone()));
            format!("list {:?}", store.list(user, after, pick(random, &[1, usize::MAX])).await)
        }
        14 => format!("delete {:?}", store.delete(&key, None).await),
        15..19 => {
            let write = FileWrite {
                content: (random.u8(..4) > 0).then(|| other.into()),
                only_from: (random.u8(..4) == 0).then(|| pick(random, &TEXTS).into()),
                writer: random.bool().then(|| key.id.clone()),
                now,
                max_bytes: random.u64(..30),
                max_files: random.u64(..6),
                ..file(&folder, text, "")
            };
            format!("write {:?}", files.write_file(write).await)
        }
        19 => format!("files {:?} {:?}", files.list_files(&folder).await, files.read_file(&folder, text).await),
        20 => format!(
            "spend {:?}",
            store.usage().spend(user, now, Spent { estimated_tokens: now, ..Spent::default() }).await
        ),
        21 => format!("days {:?}", store.usage().days(user, Day::of(now)).await),
        22 | 23 => format!("put {:?}", upload(store, user, text, now, random.u64(..20)).await),
        24 => format!("attachment {:?}", attachments.read(user, &text.into()).await),
        25 => format!("expire {:?}", attachments.expire(now).await),
        26 => format!("take {:?}", outbox.take_due(now, now + 1, text, random.usize(..4)).await),
        27 => format!("finish {:?}", outbox.finish(text, other).await),
        28 => format!("defer {:?}", outbox.defer(text, other, now).await),
        29 => {
            let mut stale = store.erasure().find_stale(now, 0).await.unwrap().keys;
            stale.sort_by_key(|key| (key.user.clone(), key.id.clone()));
            format!("stale {stale:?}")
        }
        30 => format!("delete user {:?}", store.erasure().delete_user(user, now).await),
        31 => format!("forget {:?}", store.erasure().forget_deleted_users(now).await),
        _ => format!("drop {:?}", outbox.drop_unused(&[text.into(), other.into()], now).await),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn both_stores_answer_random_operations_alike() {
    let server = Postgres::start().await;
    let (postgres, sqlite, mut answers) = (node(&server).await, SqliteStore::in_memory(), String::new());
    for seed in 0..2500 {
        let answer = operate(&sqlite, seed).await;
        assert_eq!(operate(&postgres, seed).await, answer, "operation {seed}");
        answers += &answer;
    }
    for refusal in ["Conflict", "MessageIdTaken", "RateLimited", "UnknownAttachment", "Missing", "Changed", "OverQuota"]
    {
        assert!(answers.contains(refusal), "no operation ended in {refusal}");
    }
    assert!(!answers.contains("Unavailable"));
}
