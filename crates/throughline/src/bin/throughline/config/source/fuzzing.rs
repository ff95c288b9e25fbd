//! The config on mutations of a valid one. Nothing that it names is connected to or started.

#[allow(dead_code, reason = "the server's tests use the rest")]
#[path = "../../../../../tests/server/fuzzing/mutation.rs"]
mod mutation;

use self::mutation::Fuzzer;
use super::*;
use crate::config::Config;

const VALID: &str = r#"listen = "127.0.0.1:7070"
allowed_origins = ["http://localhost:5173"]
idle_timeout = "5m"
viewer_grace = "off"
heartbeat = "15s"
[models.main]
provider = "anthropic"
name = "claude ${PATH} $${not} $5"
base_url = "http://127.0.0.1:8080/v1"
api_key = "key"
headers = { x-team = "a" }
temperature = 0.5
attached_text = "300 KB"
[tools.pay]
parameters = { type = "object", properties = { amount = { type = "number" } } }
url = "http://127.0.0.1:3000/pay"
approval = ["approve", "reject"]
timeout = "1h 30s"
[agents.default]
model = "main"
system = "Today is {{ date }}."
tools = ["pay"]
middleware = ["title"]
max_steps = 50
[webhooks.app]
url = "http://127.0.0.1:3000/hook"
secret = "whsec_YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cywgb2YgMzIgYnl0ZXM="
[limits]
request_body = "4 MiB"
messages_per_minute = 600
"#;

fn read(text: &str) -> anyhow::Result<()> {
    let source = Source { path: Some("file".into()), text: text.into() };
    let config = Config {
        keys: source.parse(|_| true)?,
        source,
        #[cfg(feature = "mcp")]
        mcp: Default::default(),
    };
    config.agents(&config.models(None)?)?;
    config.webhooks().map(drop)
}

#[test]
fn any_config_is_taken_or_refused_with_one_of_its_lines() {
    read(VALID).unwrap();
    let (lines, mut fuzzer) = (Vec::from_iter(VALID.lines()), Fuzzer::new("configs", [VALID]));
    for _ in Fuzzer::rounds(300) {
        // Most changes elsewhere only break the syntax.
        let line = *fuzzer.pick(&lines);
        let part = line.split('"').nth(1).filter(|_| fuzzer.random.u8(..4) > 0).unwrap_or(line);
        let text = VALID.replacen(line, &line.replacen(part, &fuzzer.text(part), 1), 1);
        let Err(error) = read(fuzzer.note(&text)) else {
            fuzzer.saw("taken");
            continue;
        };
        let number = error.to_string().strip_prefix("file:").and_then(|rest| rest.split(':').next()?.parse().ok());
        assert!(number.is_some_and(|number| (1..=text.split('\n').count()).contains(&number)), "{error:#}");
        fuzzer.saw("refused");
    }
    fuzzer.must_have_seen(&["taken", "refused"]);
}

#[test]
fn any_text_can_be_written_around_a_variable() {
    let (value, mut fuzzer) = (env::var("PATH").unwrap(), Fuzzer::new("variables", ["${PATH} $${ $ } ${}"]));
    for _ in Fuzzer::rounds(1000) {
        let text = fuzzer.text("$5 for ${PATH}, $${é}");
        let escaped = text.replace("${", "$${");
        assert_eq!(expand(&format!("{escaped} ${{PATH}}{escaped}")), Ok(format!("{text} {value}{text}")));
        fuzzer.saw(if expand(&text).is_ok() { "valid as it is" } else { "valid only when escaped" });
    }
    fuzzer.must_have_seen(&["valid as it is", "valid only when escaped"]);
}
