//! The format of records.

use crate::support::*;

/// Spelled out, so that a change to a type cannot change the format unnoticed.
#[test]
fn records_of_format_version_1_read_and_write_the_same() {
    let run = json!({ "id": "r", "agent": "default", "max_steps": 50, "claims": { "sub": "ada" } });
    let user =
        json!({ "message": { "id": "u", "role": "user", "content": "hi", "createdAt": 1, "meta": 1 }, "context": 2 });
    let usage = json!({ "inputTokens": 1, "outputTokens": 2 });
    let call = |change: Value| json!({ "call": ["c", change] });
    let question = json!({ "question": "?", "kind": "single_select", "options": [{ "value": "a", "label": "A" }], "allowOther": false });
    let records = json!([
        { "queued": { "run": run, "input": user } },
        { "withdrawn": "r" },
        { "run_started": { "run": run, "usage_before": usage } },
        { "user_message": user },
        { "reply": {
            "message": { "id": "a", "role": "assistant", "content": "", "createdAt": 2, "reasoning": "", "finish": "tool_calls", "usage": usage,
                "toolCalls": [{ "callId": "c", "name": "pay", "arguments": {}, "displayText": "Pay", "status": "identified" }] },
            "private": {
                "calls": [{ "provider_id": "p", "runner": { "server": { "idempotent": false } } }, { "provider_id": null, "runner": { "browser": { "timeout_millis": 5 } } }],
                "opaque": [{ "model": "m", "text_before": 0, "calls_before": 0, "data": {} }] } } },
        call(json!({ "held": { "approval": ["approve", "edit", "reject"] } })),
        call(json!({ "held": { "question": question } })),
        call(json!({ "held": { "custom": 1 } })),
        call(json!({ "decided": { "callId": "c", "decision": "edit", "arguments": {}, "reason": "" } })),
        call(json!({ "answered": { "callId": "c", "selected": [], "text": "", "skip": false, "data": 1 } })),
        call(json!("started")),
        call(json!({ "offered": { "deadline": 9 } })),
        call(json!({ "claimed": { "claimant": null, "deadline": 9 } })),
        call(json!({ "described": "Paid" })),
        call(json!({ "ended": { "status": "completed", "result": { "id": "t", "role": "tool", "content": "ok", "createdAt": 3, "callId": "c" } } })),
        { "usage": usage },
        { "branched": { "at": 9, "cause": { "rewound": { "reply": 4, "left": { "branching": null, "end": 8 } } }, "updated_at": 3,
            "stretches": [[0, 1, { "is": "plain" }], [1, 2, { "is": { "fork": 0 } }], [2, 4, { "see": [3, 1] }]],
            "versions": [[4, 5, { "is": { "id": "a", "left": { "branching": 3, "end": 8 } } }]] } },
        call(json!({ "held": { "delegated": { "at": 4, "calls": [{ "agent": "a", "call_id": "d", "name": "pay", "display_text": "Pay", "arguments": {}, "hold": { "custom": 1 } }] } } })),
        { "todos": [{ "id": "1", "content": "Pack", "status": "pending" }] },
        { "run_halted": ["c", "Bye."] },
        "run_superseded",
        { "run_ended": "completed" },
        { "run_ended": "cancelled" },
        { "run_ended": { "failed": { "code": "c", "message": "m" } } },
        { "titled": "Hello" },
        { "state_set": { "middleware": "m", "state": [] } },
    ]);
    assert_eq!(Record::VERSION, 1);
    assert_eq!(json!(serde_json::from_value::<Vec<Record>>(records.clone()).unwrap()), records);
}
