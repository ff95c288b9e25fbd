//! Config files as people write and save them.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

#[tokio::test]
async fn a_mistake_stops_start_up_with_its_file_line_and_cause() {
    let model = "[models.main]\nbase_url = \"http://127.0.0.1:1\"\n";
    for (config, line, cause) in [
        ("\nlisen = \"x\"", 2, "unknown field `lisen`"),
        ("Listen = \"127.0.0.1:0\"", 1, "`listen`"),
        ("listen = 7070", 1, "listen: "),
        ("listen = \"7070\"", 1, "host:port"),
        ("\n\nlisten = ", 3, ""),
        ("\nlisten =\u{a0}\"127.0.0.1:0\"", 2, "no-break space"),
        ("\nlisten = “127.0.0.1:0”", 2, "curly quotes"),
        ("\ndata_dir = \"C:\\Users\\ada\"", 2, "single quotes"),
        ("idle_timeout = \"soon\"", 1, "idle_timeout: "),
        ("heartbeat = \"0s\"", 1, "1ms"),
        ("retention = \"84M\"", 1, "minutes or months"),
        ("retention = \"1y 6m\"", 1, "minutes or months"),
        ("retention = \"59min\"", 1, "1h or more"),
        ("viewer_grace = \"never\"", 1, "\"off\""),
        ("allowed_origins = [\n\"https://a.example\",\n\"*\"]", 3, "an origin is"),
        ("allowed_origins = [\"https://a.example/chat\"]", 1, "no path"),
        ("[auth]\nsecret = \"${ABSENT}\"", 2, "ABSENT is not set"),
        ("[auth]\nsecret = \"${not a name}\"", 2, "$${"),
        ("[auth]\nsecret = \"hunter2\"", 2, "at least 32"),
        ("[auth]\njwks_url = \"http://127.0.0.1:1\"", 2, "`issuer`"),
        ("[limits]\nconnections = 0", 2, "connections: "),
        ("[limits]\nrequest_body = \"big\"", 2, "request_body: "),
        ("[models.main]\nprovider = \"acme\"", 2, "openai-compatible"),
        ("[models.main]\nname = \"m\"", 1, "base_url"),
        ("[models.main]\nbase_url = \"ftp://127.0.0.1\"", 2, "models.main.base_url: "),
        (&format!("{model}reasoning = \"lots\""), 3, "models.main.reasoning: "),
        (&format!("{model}[agents.default]\nmodel = \"mian\""), 4, "no [models.mian]; there is: main"),
        (&format!("{model}[agents.default]\nfallback = [\"spare\"]"), 4, "no [models.spare]"),
        (&format!("{model}{}[agents.default]", model.replace("main", "other")), 5, "must name its `model`"),
        ("[agents.default]\ntools = [\"pay\"]", 2, "no [tools.pay]"),
        ("[agents.default]\nmiddleware = [\"magic\"]", 2, "ask_user"),
        ("[agents.default]\nmax_steps = 0", 2, "max_steps: "),
        ("[tools.pay]\nbrowser = true\n[agents.default]\ntools = [\"pay\", \"pay\"]", 3, "used twice"),
        ("[models.main]\nheaders = \"Authorization: hunter2\"", 2, "headers: invalid type: a string, expected a map"),
        ("\n[agents.support]", 2, "name one `default`"),
        (
            "[tools.pay]\nbrowser = true\napproval_when = { required = [\"amout\"] }",
            3,
            "`amout` is not in `parameters`",
        ),
        ("[tools.pay]\nbrowser = true\nidempotent = true", 1, "need a `url`"),
        ("[agents.default]\nsubagents = [\"helper\"]", 2, "no [agents.helper]"),
        ("[agents.default]\ntitle = { model = \"cheap\" }", 2, "no [models.cheap]"),
        ("[agents.default]\nfiles = { qouta = 1 }", 2, "`quota`"),
        ("[tools.pay]", 1, "`url` or `browser = true`"),
        ("[tools.\"pay now\"]\nbrowser = true", 1, "a tool's name"),
        ("[tools.pay]\nurl = \"/pay\"", 2, "http://"),
        ("[tools.pay]\nbrowser = true\napproval = []", 3, "\"approve\""),
        ("[tools.pay]\nbrowser = true\napproval = false\napproval_when = {}", 4, "contradicts"),
        ("[tools.pay]\nbrowser = true\nparameters = { type = \"string\" }", 3, "\"object\""),
        ("[tools.pay]\nbrowser = true\nparameters = { type = \"object\", required = 1 }", 3, "tools.pay.parameters: "),
        ("[tools.pay]\nurl = \"http://127.0.0.1:1\"\nheaders = { key = \"hunter2\\nx\" }", 3, "the header `key`"),
    ] {
        let directory = directory_with(config.replace('\n', "\r\n"));
        let (succeeded, output) = run(throughline(directory.path()).args(["--listen", "127.0.0.1:0"])).await;
        assert!(!succeeded && !output.contains("hunter2"), "{output}");
        assert_contains(&output, &format!("throughline.toml:{line}: "));
        assert_contains(&output, cause);
    }
}

#[tokio::test]
async fn a_schema_that_refers_to_an_address_is_refused_and_nothing_is_fetched() {
    let endpoint = Endpoint::start().await;
    let parameters = format!("{{ type = \"object\", \"$ref\" = \"{}/schema\" }}", endpoint.url);
    let directory = directory_with(format!("[tools.pay]\nbrowser = true\nparameters = {parameters}"));
    assert!(!run(throughline(directory.path()).arg("check")).await.0);
    assert_eq!(endpoint.hit_count(), 0);
}

#[tokio::test]
async fn a_file_saved_on_windows_in_another_directory_means_the_same() {
    let (model, parent) = (StandIn::start(Provider::Anthropic).await, TempDir::new().unwrap());
    let config = format!(
        "\u{feff}data_dir = \"données\"\nviewer_grace = \"Off\"\n[auth]\nsecret = \"${{SECRET}}\"\n\
         [models.main]\nprovider = \"Anthropic\"\nname = \"stand-in\"\nbase_url = \"{}/\"\n\
         [agents.default]\nmiddleware = []\nsystem = \"\"\"\nIt costs $5, ${{WHO}}.\nKeep $${{THIS}}.\"\"\"\n",
        model.base_url()
    );
    fs::create_dir(parent.path().join("réglages")).unwrap();
    fs::write(parent.path().join("réglages/chat.toml"), config.replace('\n', "\r\n")).unwrap();
    let variables = [("SECRET", SECRET), ("WHO", "\"Ada\" ${SECRET}"), ("ANTHROPIC_API_KEY", "test-key\r\n")];
    let server =
        Process::start(throughline(parent.path()).args(["--config", "réglages/chat.toml"]).envs(variables)).await;

    Api::new(&server.address, String::new()).as_user("ada").say("hi").await;
    assert_eq!(model.next().await.request.system, "It costs $5, \"Ada\" ${SECRET}.\nKeep ${THIS}.");
    assert!(parent.path().join("réglages/données/throughline.db").exists());
}

#[tokio::test]
async fn a_capital_m_means_minutes_and_not_months() {
    let directory = directory_with(format!("heartbeat = \"5M\"\nauth.secret = \"{SECRET}\""));
    let (_, token) = run(throughline(directory.path()).args(["token", "--user", "ada", "--lifetime", "5M"])).await;
    let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(token.trim()).unwrap().claims;
    assert!(claims["exp"].as_u64().unwrap() <= in_seconds(300));

    let server = Process::start(&mut throughline(directory.path())).await;
    let events = Api::new(&server.address, String::new()).as_user("ada").request(reqwest::Method::GET, "/events");
    assert_eq!(soon(events.send().await.unwrap().chunk()).await.unwrap().unwrap(), ": heartbeat 300000\n\n");
}

#[tokio::test]
async fn utf_16_is_read_by_its_mark_and_another_encoding_is_named_with_its_line() {
    let config = "heartbeat = \"15s\"\r\ndata_dir = \"données\"\r\n";
    let utf_16 = |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let directory = directory_with(utf_16(&format!("\u{feff}{config}"), bytes));
        assert!(run(throughline(directory.path()).arg("check")).await.0);
        assert!(directory.path().join("données").exists());
    }
    let latin_1 = Vec::from_iter(config.chars().map(|letter| letter as u8));
    for (bytes, line) in [(latin_1, 2), (utf_16(config, u16::to_le_bytes), 1)] {
        let (_, output) = run(throughline(directory_with(bytes).path()).arg("check")).await;
        assert_contains(&output, &format!("throughline.toml:{line}: the text is in another encoding"));
    }
}
