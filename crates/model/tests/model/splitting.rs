//! However a stream's bytes are split, the reply is the same.

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;
use throughline_core::Finish;
use throughline_model::Provider;
use tokio::io::AsyncWriteExt;

use crate::support::*;

/// The bytes that a stand-in sends for a reply made of these words.
async fn record(provider: Provider, words: &[String]) -> String {
    let rig = Rig::new(provider).await;
    let body = rig.seen().await.body;
    let response = tokio::spawn(crate::strictness::post(&rig.server, provider, &body).send());
    let mut exchange = rig.server.next().await;
    exchange.raw(": 你好\n\n").thinking(&words.concat());
    words.iter().fold(&mut exchange, |it, word| it.text(word));
    exchange.call("a", "say", json!({"words": words})).usage(3, 2).finish();
    response.await.unwrap().unwrap().text().await.unwrap()
}

/// Each piece is an HTTP chunk of its own, so the adapter gets it alone even if TCP joins them.
async fn play(provider: Provider, mut bytes: &[u8], sizes: &[usize]) -> Reply {
    let server = Bare::start().await;
    let reply = ask(server.settings(provider));
    let (mut response, mut sizes) = (CHUNKED_HEAD.as_bytes().to_vec(), sizes.iter().cycle());
    while !bytes.is_empty() {
        response.extend(http_chunk(bytes.split_off(..bytes.len().min(*sizes.next().unwrap())).unwrap()));
    }
    response.extend(http_chunk(b""));
    server.accept().await.0.write_all(&response).await.unwrap();
    reply.await.unwrap()
}

#[tokio::test]
async fn a_character_cut_in_two_between_events_is_whole_again() {
    for provider in Provider::ALL {
        let stream = record(provider, &["a<", ">\\ud83d<", ">🌍\""].map(String::from)).await;
        let stream = stream.replace('<', r"\ud83d").replace('>', r"\uDE00");
        let reply = play(provider, stream.as_bytes(), &[4096]).await;
        assert_eq!((reply.text(), reply.reasoning()), ("a😀\\ud83d😀🌍\"", "a😀\\ud83d😀🌍\""));
    }
}

#[tokio::test]
async fn a_character_cut_in_two_inside_arguments_is_whole_again_and_half_of_one_is_an_error() {
    let arguments =
        |text| json!({"choices": [{"delta": {"tool_calls": [{"function": {"name": "f", "arguments": text}}]}}]});
    for (start, calls) in [(r#"{"x":"<"#, json!([[null, "f", {"x": "😀"}]])), (r#"{"x":""#, json!([[null, "f", null]]))]
    {
        let stream = sse(&[arguments(start), arguments(r#">"}"#), json!("[DONE]")]);
        let stream = stream.replace('<', r"\ud83d").replace('>', r"\ude00");
        let reply = play(Provider::OpenAiCompatible, stream.as_bytes(), &[4096]).await;
        assert_eq!((reply.call_list(), reply.error.is_none()), (calls, start.ends_with('<')));
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_splitting_and_line_ending_gives_the_same_reply(
        words in vec("[a-z 世界🌍é\"\\\\{}:\n\r\u{2028}]{1,6}", 1..6),
        sizes in prop_oneof![Just(vec![1]), vec(1..200usize, 1..8)],
        line_ending in prop_oneof![Just("\n"), Just("\r\n")],
    ) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            for provider in Provider::ALL {
                let stream = record(provider, &words).await.replace('\n', line_ending);
                let reply = play(provider, stream.as_bytes(), &sizes).await;
                assert_eq!((reply.text(), reply.reasoning()), (&*words.concat(), &*words.concat()));
                assert_eq!(reply.call_list(), json!([["a", "say", {"words": words}]]));
                assert_eq!((reply.finish(), reply.usage()), (Finish::ToolCalls, Some((3, 2))));
            }
        });
    }
}
