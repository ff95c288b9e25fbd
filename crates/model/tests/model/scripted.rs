//! The scripted model.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use throughline_core::Chunk;
use throughline_model::{Model, Script, ScriptedModel};

use crate::support::*;

#[tokio::test]
async fn a_script_plays_in_order_and_word_by_word_when_paced() {
    let model = ScriptedModel::new(|request| {
        let said = Script::new().reasoning("hm").text(format!("You said {}", request.latest_user_text().unwrap()));
        said.call("a", json!({"x": 1})).call("a", json!({})).usage(3, 2).paced(Duration::from_millis(1))
    });
    let reply = Reply::read(model.stream(Arc::new(hi()))).await;
    assert_eq!(reply.chunks[..4], [Chunk::Reasoning("hm".into()), "You ".into(), "said ".into(), "hi".into()]);
    assert_eq!((reply.call_list(), reply.usage()), (json!([[null, "a", {"x": 1}], [null, "a", {}]]), Some((3, 2))));
}

#[tokio::test]
async fn a_script_can_pause_or_hang() {
    for script in [Script::new().text("a").hang(), Script::new().text("a").pause(Duration::from_secs(60))] {
        let mut stream = ScriptedModel::new(move |_| script.clone()).stream(Arc::new(hi()));
        assert_eq!(stream.next().await, Some(Ok("a".into())));
        assert_eq!(stream.next().now_or_never(), None);
    }
}
