//! Reading a reply, in every format.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use serde_json::json;
use throughline_core::{Chunk, Finish};
use throughline_model::{ModelErrorKind::*, Provider};
use tokio::io::AsyncWriteExt;

use crate::support::*;

#[tokio::test]
async fn a_reply_has_its_reasoning_text_parallel_calls_and_usage() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        let reply = rig
            .answer(|it| {
                it.thinking("想一想").text("Hel").text("lo 🌍");
                it.call("a", "add", json!({"x": "世界"})).call("b", "now", json!({})).usage(3, 2).finish();
            })
            .await;
        assert_eq!((reply.reasoning(), reply.text()), ("想一想", "Hello 🌍"));
        assert_eq!(reply.call_list(), json!([["a", "add", {"x": "世界"}], ["b", "now", {}]]));
        assert_eq!((reply.finish(), reply.usage()), (Finish::ToolCalls, Some((3, 2))));
    }
}

#[tokio::test]
async fn finish_reasons_are_kept() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        for finish in [Finish::Stop, Finish::Length, Finish::ContentFilter] {
            assert_eq!(rig.answer(|it| it.text("a").finish_with(finish)).await.finish(), finish);
        }
    }
}

#[tokio::test]
async fn text_arrives_as_it_is_written_and_dropping_the_stream_hangs_up() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        let mut stream = rig.model.stream(Arc::new(hi()));
        let write = async {
            let mut exchange = rig.server.next().await;
            exchange.text("tw");
            exchange
        };
        let (first, exchange) = tokio::join!(stream.next(), write);
        assert_eq!((first, exchange.is_closed()), (Some(Ok(Chunk::Text("tw".into()))), false));
        drop(stream);
        exchange.closed().await;
    }
}

#[tokio::test]
async fn dropping_the_stream_hangs_up_before_the_response_starts() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        let reply = rig.ask();
        let exchange = rig.server.next().await;
        reply.abort();
        exchange.closed().await;
        assert_eq!(rig.server.request_count(), 1);
    }
}

#[tokio::test]
async fn arguments_that_stop_inside_a_string_are_not_repaired_and_the_history_stays_valid() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider).await;
        let reply = rig.answer(|it| it.partial_call("a", "pay", r#"{"to":"al"#).finish()).await;
        assert_eq!(reply.call_list(), json!([["a", "pay", null]]));
        assert_eq!(rig.keep(&reply).seen().await.messages.len(), 3);
    }
}

#[tokio::test]
async fn an_error_inside_the_stream_is_typed_and_keeps_the_text() {
    for provider in Provider::ALL {
        let reply = Rig::new(provider).await.answer(|it| it.raw(": hold on\n\n").text("Hel").overload()).await;
        assert_eq!((reply.text(), reply.kind()), ("Hel", Some(Overloaded)));
    }
}

#[tokio::test]
async fn a_stream_with_no_terminal_marker_is_an_error() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        let reply = rig.answer(|it| it.text("Hel").raw("data: {\"half").cut()).await;
        assert_eq!((reply.text(), reply.kind()), ("Hel", Some(Interrupted)));
        assert_eq!(rig.answer(|it| it.cut()).await.kind(), Some(Interrupted));
    }
}

#[tokio::test]
async fn a_connection_that_breaks_is_an_error() {
    let server = Bare::start().await;
    let reply = ask(server.settings(Provider::OpenAiCompatible));
    let text = http_chunk(sse(&[json!({"choices": [{"delta": {"content": "Hel"}}]})]).as_bytes());
    server.accept().await.0.write_all(&[CHUNKED_HEAD.as_bytes(), &text].concat()).await.unwrap();
    let reply = reply.await.unwrap();
    assert_eq!((reply.text(), reply.kind()), ("Hel", Some(Interrupted)));
}

#[tokio::test]
async fn silence_times_out_before_and_after_the_first_output() {
    for provider in Provider::ALL {
        let rig = Rig::with(provider, |settings| settings.timeout = BRIEFLY).await;
        assert_eq!(rig.answer(|_| {}).await.error.unwrap().message, "The model gave no output in 300ms.");

        let rig = Rig::with(provider, |it| (it.timeout, it.idle_timeout) = (Duration::MAX, BRIEFLY)).await;
        let reply = rig.answer(|it| _ = it.text("Hel")).await;
        assert_eq!((reply.text(), reply.kind()), ("Hel", Some(Timeout)));
    }
}

#[tokio::test]
async fn output_keeps_a_reply_alive_past_both_timeouts() {
    let second = Duration::from_secs(1);
    let rig = Rig::with(Provider::OpenAiCompatible, |it| (it.timeout, it.idle_timeout) = (second, second)).await;
    let reply = rig.ask();
    let mut exchange = rig.server.next().await;
    for _ in 0..15 {
        exchange.text("a");
        tokio::time::sleep(second / 10).await;
    }
    exchange.finish();
    assert_eq!(reply.await.unwrap().finish(), Finish::Stop);
}

#[tokio::test]
async fn endless_keep_alives_and_empty_events_time_out() {
    for provider in Provider::ALL {
        let rig = Rig::with(provider, |settings| settings.timeout = BRIEFLY).await;
        let reply = rig.ask();
        let mut exchange = rig.server.next().await;
        while !reply.is_finished() {
            exchange.raw(": still here\n\ndata:\n\ndata: {}\n\n".repeat(200)).text("");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!(reply.await.unwrap().kind(), Some(Timeout));
    }
}

#[tokio::test]
async fn an_event_past_the_limit_is_refused_whether_or_not_it_ends() {
    for provider in Provider::ALL {
        let rig = Rig::with(provider, |settings| settings.max_event_bytes = 2000).await;
        let whole = rig.answer(|it| it.text(&"a".repeat(2001)).finish()).await;
        let endless = rig.answer(|it| _ = it.raw(format!("data: {}", "a".repeat(2001)))).await;
        for error in [whole.error.unwrap(), endless.error.unwrap()] {
            assert!(error.kind == InvalidResponse && error.message.contains("limit of 2000 bytes"), "{error}");
        }
        let many = rig.answer(|it| (0..1000).fold(it, |it, _| it.text("a")).finish()).await;
        assert_eq!((many.text().len(), many.finish()), (1000, Finish::Stop));
    }
}

#[tokio::test]
async fn an_event_that_is_not_json_or_not_utf8_is_an_error() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        for bytes in [&b"data: {private\n\n"[..], b"data: \"\xff\"\n\n"] {
            let error = rig.answer(|it| it.raw(bytes).finish()).await.error.unwrap();
            assert!(error.kind == InvalidResponse && !error.message.contains("private"), "{error}");
        }
    }
}

#[tokio::test]
async fn turns_share_one_connection() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        for _ in 0..5 {
            rig.seen().await;
        }
        assert_eq!(rig.server.connection_count(), 1);
    }
}

#[tokio::test]
async fn a_response_left_open_after_its_terminal_marker_does_not_hold_the_reply() {
    for provider in Provider::ALL {
        let reply = Rig::new(provider).await.answer(|it| _ = it.text("a").last_events(Finish::Stop)).await;
        assert_eq!((reply.text(), reply.finish()), ("a", Finish::Stop));
    }
}

#[tokio::test]
async fn a_whole_call_in_a_reply_that_the_provider_refused_does_not_run() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider).await;
        let reply = rig.answer(|it| it.call("a", "pay", json!({"sum": 1})).finish_with(Finish::ContentFilter)).await;
        assert_eq!(reply.call_list(), json!([["a", "pay", null]]));
    }
}
