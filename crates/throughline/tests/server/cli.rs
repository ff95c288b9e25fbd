//! The command line, and the first run.

use std::fs;

use reqwest::Method;
use tempfile::TempDir;

use crate::support::*;

fn signed_in(server: &Process) -> Api {
    let link = server.greeting.split_once(&format!("http://{}/#token=", server.address)).unwrap().1;
    Api::new(&server.address, link.lines().next().unwrap().into())
}

#[tokio::test]
async fn with_no_config_there_is_a_sign_in_link_a_page_and_a_tour_that_says_what_it_is() {
    let directory = TempDir::new().unwrap();
    let mut server = Process::start(&mut throughline(directory.path())).await;
    assert_contains(&server.greeting, "scripted tour");
    let api = signed_in(&server);
    assert_eq!(api.get("/me").await.ok()["tour"], true);
    for path in ["/", "/c/some.id"] {
        let page = Reply::of(api.anonymous(Method::GET, path)).await;
        assert_contains(page.headers["content-security-policy"].to_str().unwrap(), "default-src 'none'");
        assert_contains(page.ok().as_str().unwrap(), "<script");
    }
    assert_eq!(Reply::of(api.anonymous(Method::GET, "/assets/..%2F..%2FCargo.toml")).await.status, 404);

    let mut tab = Tab::open(&api, Transport::Sse).await;
    api.say("hello").await;
    let reply = tab.status(Status::Idle).await.messages[1].content.clone();
    assert_contains(&reply, "scripted tour");
    assert_contains(&reply, "--model");

    let (_, token) = run(throughline(directory.path()).args(["token", "--user", "bob"])).await;
    server.kill().await;
    let server = Process::start(throughline(directory.path()).arg("serve")).await;
    assert_eq!(Api::new(&server.address, token.trim().into()).get("/me").await.ok()["userId"], "bob");
    assert_eq!(Api::new(&server.address, api.token).snapshot().await.messages.len(), 2);
}

#[tokio::test]
async fn the_tour_shows_approvals_questions_and_a_plan() {
    let directory = TempDir::new().unwrap();
    let server = Process::start(&mut throughline(directory.path())).await;
    let api = signed_in(&server);
    let mut tab = Tab::open(&api, Transport::Sse).await;
    api.say("Approvals, please").await;
    let calls = tab.prompted().await;
    api.decide(&calls[0], "approve").await.ok();
    api.decide(&calls[1], "reject").await.ok();
    assert_contains(&tab.status(Status::Idle).await.messages.last().unwrap().content, "No money moved");

    api.say("question").await;
    for call in tab.prompted().await {
        api.command("answers", json!({ "callId": call, "skip": true })).await.ok();
    }
    assert_eq!(tab.status(Status::Idle).await.messages.last().unwrap().content.matches("skipped").count(), 3);

    api.say("plan").await;
    let call = tab.status(Status::Interrupted).await.run.prompts.pending_tools[0].call_id.clone();
    api.decide(&call, "approve").await.ok();
    assert!(tab.status(Status::Idle).await.todos.iter().map(|todo| todo.status).eq([TodoStatus::Completed; 2]));
    assert_contains(api.get("/conversations/a/files/report.md").await.ok().as_str().unwrap(), "# Report");
}

#[tokio::test]
async fn a_model_can_be_named_with_no_file_and_its_usual_key_variable() {
    for (provider, variable) in [
        (Provider::OpenAiCompatible, "OPENAI_API_KEY"),
        (Provider::OpenAi, "OPENAI_API_KEY"),
        (Provider::Anthropic, "ANTHROPIC_API_KEY"),
        (Provider::Gemini, "GEMINI_API_KEY"),
    ] {
        let (model, directory) = (StandIn::start(provider).await, TempDir::new().unwrap());
        let flags = ["--model", &format!("{provider}:stand-in"), "--base-url", &format!("{}/", model.base_url())];
        let server = Process::start(throughline(directory.path()).args(flags).env(variable, "test-key")).await;
        assert!(!server.greeting.contains("tour"));
        signed_in(&server).say("hi").await;
        assert_eq!(model.next().await.request.tools[..3], ["ask_user", "write_todos", "list_files"]);
    }
}

#[tokio::test]
async fn a_mistake_on_the_command_line_is_named() {
    let directory = TempDir::new().unwrap();
    for (arguments, cause) in [
        (&["--model", "gpt-5"][..], "provider:name"),
        (&["--model", "acme:one"], "anthropic"),
        (&["--model", "anthropic:one"], "ANTHROPIC_API_KEY"),
        (&["--model", "openai-compatible:one"], "--base-url"),
        (&["--base-url", "http://127.0.0.1:1"], "--model"),
        (&["--listen", "nonsense"], "cannot listen on nonsense"),
        (&["serve", "--config", "absent.toml"], "cannot read absent.toml"),
        (&["token", "--user", ""], "user's id"),
    ] {
        let (succeeded, output) = run(throughline(directory.path()).args(arguments)).await;
        assert!(!succeeded);
        assert_contains(&output, cause);
    }
}

#[tokio::test]
async fn a_second_server_on_the_same_data_is_refused() {
    let directory = TempDir::new().unwrap();
    let _first = Process::start(&mut throughline(directory.path())).await;
    let (succeeded, output) = run(throughline(directory.path()).args(["--listen", "127.0.0.1:0"])).await;
    assert!(!succeeded);
    assert_contains(&output, "in use by another");
}

#[tokio::test]
async fn init_writes_a_file_that_is_valid_with_and_without_its_comments_and_never_overwrites() {
    let directory = TempDir::new().unwrap();
    let (path, command) = (directory.path().join("throughline.toml"), || throughline(directory.path()));
    assert!(run(command().arg("init")).await.0);
    assert!(run(command().arg("check")).await.0);

    let (nowhere, _kept) = dead_end();
    let filled = fs::read_to_string(&path).unwrap().replace("\n# ", "\n").replace("http://127.0.0.1:8080", &nowhere);
    let filled =
        filled.split_once("\n[cluster]").unwrap().0.replace(":9464", ":0").replace("http://127.0.0.1:4318", &nowhere);
    fs::write(&path, &filled).unwrap();
    let server = Process::start(command().env("JWT_SECRET", SECRET).env("MODEL_KEY", "key")).await;
    assert!(!server.greeting.contains("tour") && !server.greeting.contains("#token="));
    assert!(!run(command().arg("init")).await.0);
    assert_eq!(fs::read_to_string(&path).unwrap(), filled);

    let (_, token) = run(command().args(["token", "--user", "ada"]).env("JWT_SECRET", SECRET)).await;
    Api::new(&server.address, token.trim().into()).get("/me").await.ok();
}

#[tokio::test]
async fn check_tries_each_model_beside_a_running_server() {
    let scene = Scene::new("").await;
    let check = |url: String| {
        let mut command = throughline(scene.directory.path());
        async move { run(command.arg("check").env("MODEL", url)).await }
    };
    let ((passed, output), _) =
        tokio::join!(check(scene.model.base_url()), async { scene.model.next().await.text("OK").finish() });
    assert!(passed, "{output}");
    assert_contains(&output, "ok      model main");

    let (passed, output) = check(format!("{}/wrong", scene.model.base_url())).await;
    assert!(!passed);
    assert_contains(&output, "FAILED  model main");
}
