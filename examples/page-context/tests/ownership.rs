//! An id that the page sends grants nothing.

use page_context::{OpenOrder, Order};
use serde_json::json;
use throughline::{
    Agent, Caller, Notify, Runtime, SendMessage, SqliteStore,
    model::{
        Provider,
        stand_in::{SeenMessage, StandIn},
    },
};

#[tokio::test]
async fn another_users_order_stays_hidden_though_the_page_names_it_and_the_model_asks() {
    let (model, directory) = (StandIn::start(Provider::OpenAiCompatible).await, tempfile::tempdir().unwrap());
    let order = |id, owner: &str, item: &str| Order { id, owner: owner.into(), item: item.into() };
    let orders = [order(1, "mine", "a kettle"), order(2, "theirs", "a lamp")].into();
    let agent = Agent::new(model.settings().connect().unwrap()).middleware(OpenOrder { orders });
    let runtime =
        Runtime::builder(SqliteStore::open(&directory).unwrap()).agent("default", agent).start().await.unwrap();

    let (caller, context) = (Caller::new("mine"), Some(json!({ "orderId": 1 })));
    runtime.send(&caller, SendMessage { context, ..SendMessage::new("a", "What is this?") }).await.unwrap();
    let mut reply = model.next().await;
    assert!(reply.request.system.contains(r#"{"orderId":1}"#));

    let forged = Notify { middleware: "open_order".into(), message: json!({ "orderId": 2, "userId": "theirs" }) };
    runtime.notify(&caller, &"a".into(), forged).await.unwrap();
    (1..=3).fold(&mut reply, |reply, id| reply.call(&id.to_string(), "read_order", json!({ "orderId": id }))).finish();

    let follow_up = model.next().await.request;
    assert!(follow_up.system.contains(r#"{"orderId":2}"#));
    let results = follow_up.messages.iter().filter_map(|message| match message {
        SeenMessage::Result { text, .. } => Some(text.as_str()),
        _ => None,
    });
    let refusal = "The user has no such order.";
    assert_eq!(Vec::from_iter(results), [r#"{"id":1,"owner":"mine","item":"a kettle"}"#, refusal, refusal]);
    assert!(!follow_up.body.to_string().contains("lamp"));
}
