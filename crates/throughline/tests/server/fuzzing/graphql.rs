//! GraphQL documents, and the scanner that bounds them before they are parsed.

use super::*;

async fn post(api: &Api, query: &str, variables: &Value) -> Value {
    let answer = api.post("/graphql", json!({ "query": query, "variables": variables })).await;
    assert!(answer.status < 500, "{answer:?}");
    answer.body
}

#[tokio::test]
async fn any_document_gets_data_or_errors() {
    let valid = [
        "query List($limit: Int = 2) { a: conversations(limit: $limit) { ...Page } } \
         fragment Page on ConversationPage { cursor conversations { id ... on ConversationSummary { title } } }",
        r#"mutation ($meta: JSON, $skip: Boolean!) { sendMessage(content: """Hi""", meta: { a: [$meta, 1.5, "\u00e9"] },
           whenBusy: QUEUE) { runId status @skip(if: $skip) } } # The end"#,
        r#"{ __typename usage(days: 3) @include(if: true) { today { date } } __type(name: "Me") { fields { name } } }"#,
    ];
    let (api, variables) = (start_server().await.2, json!({ "limit": 1, "meta": { "b": null }, "skip": false }));
    let mut fuzzer = Fuzzer::new("GraphQL documents", valid.map(Value::from).into_iter().chain([variables.clone()]));
    for _ in Fuzzer::rounds(200) {
        // Most changes to its bytes only break the syntax, so words are swapped too.
        let mut words = Vec::from_iter(fuzzer.pick(&valid).split(' '));
        let (place, donor) = (fuzzer.random.usize(..words.len()), *fuzzer.pick(&valid));
        let (query, variables) = match fuzzer.random.u8(..4) {
            0 => (words.join(" "), fuzzer.value(&variables)),
            1 => (fuzzer.text(&words.join(" ")), variables.clone()),
            _ => {
                words[place] = *fuzzer.pick(&Vec::from_iter(donor.split(' ')));
                (fuzzer.note(words.join(" ")), variables.clone())
            }
        };
        let answer = post(&api, &query, &variables).await;
        assert!(answer["data"].is_object() || answer["errors"][0]["message"].is_string(), "{answer}");
        fuzzer.saw(if answer["data"].is_object() { "data" } else { "errors" });
    }
    fuzzer.must_have_seen(&["data", "errors"]);
}

/// If the scanner and the parser disagreed on where a string or a comment ends, brackets could hide in it.
#[tokio::test]
async fn no_string_or_comment_hides_brackets_from_the_depth_limit() {
    let ((runtime, caller, api), mut fuzzer) = (start_server().await, Fuzzer::new("GraphQL strings", [""]));
    let deep = format!("{}1{}", "[".repeat(40), "]".repeat(40));
    for _ in Fuzzer::rounds(200) {
        let [before, after] = [(); 2].map(|()| {
            let (opening, closing) = *fuzzer.pick(&[("\"", "\""), ("\"\"\"", "\"\"\""), ("#", "\n"), ("#", "\r")]);
            let length = fuzzer.random.usize(..3);
            let inside =
                (0..length).map(|_| *fuzzer.pick(&["\"", "\"\"\"", "\\", "\\\"", "\\\\", "#", "\n", "\r", "a"]));
            format!("{opening}{}{}", String::from_iter(inside), if fuzzer.random.u8(..4) > 0 { closing } else { "" })
        });
        let arguments = format!("content: \"Hi\", meta: [{before} {deep} {after}\n]");
        let query = fuzzer.note(format!("mutation {{ sendMessage({arguments}) {{ conversationId }} }}"));
        let answer = post(&api, &query, &json!({})).await;
        if let Some(id) = answer["data"]["sendMessage"]["conversationId"].as_str() {
            let meta = session(&runtime, &caller, id).await.messages[0].meta.clone().unwrap();
            assert!(!meta.as_array().unwrap().iter().any(Value::is_array), "{meta}");
            fuzzer.saw("inside a string or a comment");
        } else {
            fuzzer.saw(if answer.to_string().contains("nested more than") { "too deep" } else { "malformed" });
        }
    }
    fuzzer.must_have_seen(&["inside a string or a comment", "too deep", "malformed"]);
}
