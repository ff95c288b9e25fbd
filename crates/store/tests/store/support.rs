use std::time::{Duration, Instant};

pub(crate) use futures_util::future::join_all;
pub(crate) use serde_json::{Value, json};
pub(crate) use throughline_core::*;
pub(crate) use throughline_store::*;

/// Those in which a deleted conversation leaves nothing.
pub(crate) const CONVERSATION_TABLES: [&str; 9] = [
    "conversations",
    "records",
    "slots",
    "message_ids",
    "files",
    "attachments",
    "attachment_bytes",
    "attachment_links",
    "notices",
];

pub(crate) fn key(user: &str, id: &str) -> ConversationKey {
    ConversationKey { user: user.into(), id: id.into() }
}

pub(crate) fn said(id: &str, text: &str) -> Record {
    said_with(id, text, &[])
}

pub(crate) fn said_with(id: &str, text: &str, attached: &[&str]) -> Record {
    let attachments = (!attached.is_empty()).then(|| attached.iter().map(|id| attachment(id)).collect());
    let message = Message { attachments, ..Message::new(id.into(), Role::User, text, 1) };
    Record::UserMessage(UserMessage { message: message.into(), context: None })
}

pub(crate) fn queued(record: Record) -> Record {
    let Record::UserMessage(input) = record else { panic!("only a user's message can be queued") };
    let run = serde_json::from_value(json!({ "id": "r", "agent": "default", "max_steps": 5, "claims": {} })).unwrap();
    Record::Queued(Submission { run, input }.into())
}

pub(crate) fn used(input_tokens: u64, output_tokens: u64) -> Record {
    Record::Usage(Usage { input_tokens, output_tokens })
}

pub(crate) fn head() -> Head {
    Head { title: None, status: Status::Idle, updated_at: 1, unfinished: false, resume_from: 0 }
}

pub(crate) fn receipt(id: &str) -> Receipt {
    Receipt { message_id: id.into(), run_id: "r".into(), digest: vec![7, 0] }
}

/// Its bytes are its id.
pub(crate) fn attachment(id: &str) -> Attachment {
    Attachment { id: id.into(), name: format!("{id}\0.txt"), media_type: MediaType::Text, size: id.len() as u64 }
}

pub(crate) fn notice(id: &str, endpoint: &str) -> Notice {
    Notice { id: id.into(), endpoint: endpoint.into(), body: format!("private words\0 of {id}") }
}

pub(crate) fn folder(key: &ConversationKey) -> Folder {
    Folder { user: key.user.clone(), conversation: Some(key.id.clone()) }
}

pub(crate) fn file(folder: &Folder, path: &str, content: &str) -> FileWrite {
    let (folder, path, content) = (folder.clone(), path.into(), Some(content.into()));
    FileWrite { folder, writer: None, path, content, only_from: None, now: 1, max_bytes: u64::MAX, max_files: u64::MAX }
}

pub(crate) async fn upload(store: &dyn Store, user: &str, id: &str, now: u64, quota: u64) -> Result<(), OverQuota> {
    store.attachments().put(&user.into(), &attachment(id), id.into(), now, quota).await.unwrap()
}

/// Loads and appends, and gives the epoch.
pub(crate) async fn append(
    store: &dyn Store,
    key: &ConversationKey,
    position: u64,
    records: &[Record],
    head: Head,
) -> u64 {
    let epoch = store.load(key).await.unwrap().epoch;
    store.append(Append::new(key, epoch, position, records, &head)).await.unwrap();
    epoch
}

/// What an append has beside its records.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub(crate) receipt: Option<Receipt>,
    pub(crate) now: u64,
    pub(crate) rate: Option<u32>,
    pub(crate) notices: Vec<Notice>,
}

/// Loads, and appends at the end.
pub(crate) async fn add(
    store: &dyn Store,
    key: &ConversationKey,
    records: &[Record],
    extras: Extras,
) -> Result<(), StoreError> {
    let (loaded, head) = (store.load(key).await?, head());
    let plain = Append::new(key, loaded.epoch, loaded.start + loaded.records.len() as u64, records, &head);
    let Extras { receipt, now, rate, notices } = &extras;
    store.append(Append { receipt: receipt.as_ref(), now: *now, messages_per_minute: *rate, notices, ..plain }).await
}

/// Gives a conversation a row in every table, and a sub-agent.
pub(crate) async fn fill(store: &dyn Store, key: &ConversationKey) {
    upload(store, &key.user, "private words", 1, 100).await.unwrap();
    let records = [said_with("1", "my private words", &["private words"]), Record::Titled("t".into()), used(1, 2)];
    let extras = Extras { receipt: Some(receipt("1")), now: 1, rate: Some(1), notices: vec![notice("n", "hook")] };
    add(store, key, &records, extras).await.unwrap();
    append(store, &key.child("helper"), 0, &[said("2", "more private words")], head()).await;
    store.files().write_file(file(&folder(key), "/notes", "private words")).await.unwrap().unwrap();
}

pub(crate) async fn until(mut is_done: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !is_done().await {
        assert!(start.elapsed() < Duration::from_secs(30), "it never happened");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
