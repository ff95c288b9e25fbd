//! A server with a strict model, a tool endpoint, a user and a tab.

use std::fs;

use tempfile::TempDir;
use tokio::process::Command;

use super::*;

/// `pay` needs approval, `fast` and `slow` do not, and `locate` runs in the browser.
pub(crate) const TOOLS: &str = r#"
[tools.pay]
parameters = { type = "object", properties = { amount = { type = "number" } }, required = ["amount"] }
url = "${TOOLS}/pay"
approval = true
[tools.fast]
url = "${TOOLS}/fast"
[tools.slow]
url = "${TOOLS}/slow"
[tools.locate]
browser = true
[agents.default]
tools = ["pay", "fast", "slow", "locate"]
middleware = ["ask_user"]
"#;

pub(crate) struct Scene<Host = Nodes> {
    pub(crate) model: StandIn,
    pub(crate) tools: Endpoint,
    pub(crate) server: Host,
    pub(crate) api: Api,
    pub(crate) tab: Tab,
    pub(crate) directory: TempDir,
    pub(crate) services: Option<Services>,
}

/// Adds what every scene's config has. `config` may end in more keys for the model.
pub(crate) fn whole_config(config: &str, provider: Provider) -> String {
    let (config, model_keys) = config.split_once("[models.main]").unwrap_or((config, ""));
    let auth = if config.contains("[auth]") { String::new() } else { format!("[auth]\nsecret = \"{SECRET}\"") };
    let model =
        format!("provider = \"{provider}\"\nname = \"stand-in\"\nbase_url = \"${{MODEL}}\"\napi_key = \"test-key\"");
    format!("{config}\n{auth}\n[models.main]\n{model}\n{model_keys}")
}

/// The config of one more model.
pub(crate) fn second_model(name: &str, model: &StandIn) -> String {
    let model::ModelSettings { provider, base_url, .. } = model.settings();
    format!(
        "[models.{name}]\nprovider = \"{provider}\"\nname = \"stand-in\"\napi_key = \"test-key\"\nbase_url = \"{}\"",
        base_url.unwrap()
    )
}

impl Scene {
    pub(crate) async fn new(config: &str) -> Self {
        Self::with(config, Provider::OpenAiCompatible, Transport::Sse).await
    }

    pub(crate) async fn with(config: &str, provider: Provider, transport: Transport) -> Self {
        Self::on(config, provider, transport, Services::if_asked_for().await).await
    }

    /// For a test that tampers with the SQLite file.
    pub(crate) async fn on_sqlite(config: &str) -> Self {
        Self::on(config, Provider::OpenAiCompatible, Transport::Sse, None).await
    }

    pub(crate) async fn on(config: &str, provider: Provider, transport: Transport, services: Option<Services>) -> Self {
        let (model, tools) = (StandIn::start(provider).await, Endpoint::start().await);
        let directory = directory_with(
            whole_config(config, provider) + &String::from_iter(services.as_ref().map(Services::config)),
        );
        let server = Nodes::start(node_count(services.as_ref()), || command(&directory, &model, &tools)).await;
        let api = Api::new("", String::new()).at(server.addresses()).as_user("ada");
        Self { tab: Tab::open(&api, transport).await, model, tools, server, api, directory, services }
    }

    pub(crate) fn command(&self) -> Command {
        command(&self.directory, &self.model, &self.tools)
    }

    pub(crate) fn reconfigure(&self, config: &str) {
        let config = whole_config(config, Provider::OpenAiCompatible)
            + &String::from_iter(self.services.as_ref().map(Services::config));
        fs::write(self.directory.path().join("throughline.toml"), config).unwrap();
    }

    pub(crate) async fn shut_down(&mut self) {
        self.server.terminate().await;
        assert!(self.server.exited_cleanly().await);
    }

    /// `kill -9`, a new process, and a reload.
    pub(crate) async fn crash(&mut self) {
        self.server.kill().await;
        self.start_again().await;
    }

    pub(crate) async fn start_again(&mut self) {
        self.start_unwatched().await;
        let position = self.tab.position;
        self.reload().await;
        assert!(self.tab.position > position, "the epoch went back");
    }

    /// Starts new processes, and asks nothing of them.
    pub(crate) async fn start_unwatched(&mut self) {
        self.server = Nodes::start(self.server.0.len(), || self.command()).await;
        self.api = self.api.at(self.server.addresses());
        if let Some(services) = &self.services {
            services.until_nodes(self.server.0.len()).await;
        }
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("server.log")).unwrap()
    }
}

fn command(directory: &TempDir, model: &StandIn, tools: &Endpoint) -> Command {
    let mut command = throughline(directory.path());
    command.env("MODEL", model.base_url()).env("TOOLS", &tools.url);
    command
}

impl Scene<Runtimes> {
    /// The library in this process, with the default agent as `agent` leaves it.
    pub(crate) async fn embedded(agent: impl FnOnce(Agent) -> Agent) -> Self {
        Self::tuned(agent, |runtime| runtime).await
    }

    pub(crate) async fn tuned(
        agent: impl FnOnce(Agent) -> Agent,
        tune: impl Fn(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Self {
        let (model, directory) = (StandIn::start(Provider::OpenAiCompatible).await, TempDir::new().unwrap());
        let (agent, services) =
            (agent(Agent::new(model.settings().connect().unwrap())), Services::if_asked_for().await);
        let (mut server, mut addresses) = (Runtimes(Vec::new()), Vec::new());
        for _ in 0..node_count(services.as_ref()) {
            let builder = match &services {
                Some(services) => services.runtime().await,
                None => Runtime::builder(SqliteStore::open(directory.path().join(".throughline")).unwrap()),
            };
            let runtime = tune(builder.agent(DEFAULT_AGENT, agent.clone())).start().await.unwrap();
            let url = host(Server::new(runtime.clone(), JwtAuth::hs256(SECRET).unwrap()).into_router()).await;
            addresses.push(url.replace("http://", ""));
            server.0.push(runtime);
        }
        let api = Api::new("", String::new()).at(addresses).as_user("ada");
        let (tab, tools) = (Tab::open(&api, Transport::Sse).await, Endpoint::start().await);
        Self { tab, model, tools, server, api, directory, services }
    }

    pub(crate) async fn until_asleep(&self) {
        eventually(async || self.server.awake_conversations() == 0).await;
    }
}

impl<Host> Scene<Host> {
    /// Sends a message, and gives the model's request.
    pub(crate) async fn ask(&self, content: &str) -> Exchange {
        self.api.say(content).await;
        self.model.next().await
    }

    /// A whole plain turn.
    pub(crate) async fn turn(&mut self, content: &str, reply: &str) {
        self.api.say(content).await;
        self.conclude(reply).await;
    }

    /// Answers the model's next request with text, waits for the run's end, and gives that request.
    pub(crate) async fn conclude(&mut self, reply: &str) -> Exchange {
        let mut exchange = self.model.next().await;
        exchange.text(reply).finish();
        let has_reply = |session: &Session| session.messages.last().is_some_and(|last| &*last.content == reply);
        while !has_reply(self.tab.status(Status::Idle).await) {}
        exchange
    }

    /// For what is each node's own: its limits, its viewers and its shutdown.
    pub(crate) async fn kept_to_one_node(mut self, transport: Transport) -> Self {
        self.api = self.api.at(vec![self.api.next_address().into()]);
        self.tab = Tab::open(&self.api, transport).await;
        self
    }

    pub(crate) async fn reload(&mut self) {
        self.tab = Tab::load(&self.api, Transport::Sse).await;
    }

    pub(crate) fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.directory.path().join(".throughline/throughline.db")).unwrap()
    }

    /// The one value that a query gives, on either database.
    pub(crate) async fn sql(&self, query: &str) -> String {
        match &self.services {
            Some(services) => services
                .postgres
                .sql(&format!("SET search_path = throughline; SET bytea_output = escape; {query}"))
                .await
                .trim()
                .into(),
            None => {
                self.database().query_row(&format!("SELECT CAST(({query}) AS TEXT)"), [], |row| row.get(0)).unwrap()
            }
        }
    }

    /// Runs statements that give nothing, on either database.
    pub(crate) async fn change(&self, statements: &str) {
        match self.services {
            Some(_) => _ = self.sql(statements).await,
            None => self.database().execute_batch(statements).unwrap(),
        }
    }

    /// How every case ends: a tab that watched equals a fresh one, and one more message is answered.
    pub(crate) async fn finish(mut self) {
        let fresh = Tab::load(&self.api, Transport::WebSocket).await;
        while self.tab.position < fresh.position {
            self.tab.next().await.unwrap();
        }
        self.tab.session.trim();
        assert_eq!(self.tab.session, fresh.session);
        let stored: MessagePage = serde_json::from_value(self.api.get("/conversations/a/messages").await.ok()).unwrap();
        assert_eq!(stored.messages, fresh.session.messages);

        self.api.say("one more").await;
        assert_eq!(history(&self.conclude("the last reply").await).last().unwrap(), "user: one more");
        assert_eq!(self.model.rejections(), [""; 0]);
    }
}
