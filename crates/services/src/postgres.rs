//! PostgreSQL.

use std::{
    fs::{self, File},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use crate::{
    Certificates,
    program::{self, SHARED_FOLDER},
    server::Server,
};

/// Small and quick. Without `fsync`, commits still survive a crash of the server, if not of the machine.
const SETTINGS: &[(&str, &str)] = &[
    ("listen_addresses", "127.0.0.1"),
    ("unix_socket_directories", ""),
    ("dynamic_shared_memory_type", "mmap"),
    ("shared_buffers", "16MB"),
    ("fsync", "off"),
];

static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut folders: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    folders.sort();
    let server = program::find("postgres", folders.into_iter().rev(), "postgresql");
    let server = server.canonicalize().expect("the program exists");
    server.parent().expect("a program is in a folder").into()
});

/// The user and group to run as, since PostgreSQL refuses to run as root.
static ACCOUNT: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    (program::id(&["-u"]) == 0).then(|| (program::id(&["-u", "nobody"]), program::id(&["-g", "nobody"])))
});

/// A data folder to copy, because `initdb` takes seconds.
static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(|| {
    let version = program::run(command("postgres").arg("--version")).replace(|c: char| !c.is_alphanumeric(), "");
    let template = SHARED_FOLDER.join(version);
    let lock = File::create(template.with_extension("lock")).expect("a lock file can be made");
    lock.lock().expect("the file can be locked");
    if !template.exists() {
        let draft = tempfile::tempdir().expect("a temporary folder can be made");
        fs::write(draft.path().join("password"), Postgres::PASSWORD).expect("the folder can be written");
        hand_over(draft.path());
        let options = "-D data -U throughline -A password --pwfile=password -E UTF8 --no-locale --wal-segsize=1 -N";
        program::run(command("initdb").args(options.split(' ')).current_dir(&draft));
        fs::rename(draft.path().join("data"), &template).expect("the template can be moved");
    }
    template
});

/// A PostgreSQL server.
pub struct Postgres {
    server: Server,
    settings: Vec<String>,
    databases: AtomicU32,
}

impl Postgres {
    /// The password in its URLs.
    pub const PASSWORD: &str = "correct-horse";

    /// Starts one.
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// Starts one with more settings, such as `("fsync", "on")`.
    pub async fn start_with(settings: &[(&str, &str)]) -> Self {
        let postgres = Self::create(settings).await;
        postgres.start_again().await;
        postgres
    }

    /// Starts one that takes only TLS connections.
    pub async fn start_tls(certificates: &Certificates) -> Self {
        let postgres = Self::create(&[("ssl", "on")]).await;
        let data = postgres.data();
        let install = || {
            fs::copy(&certificates.certificate, data.join("server.crt"))?;
            fs::copy(&certificates.key, data.join("server.key"))?;
            fs::set_permissions(data.join("server.key"), PermissionsExt::from_mode(0o600))?;
            fs::write(data.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 password\n")
        };
        install().expect("the data folder can be written");
        hand_over(&data);
        postgres.start_again().await;
        postgres
    }

    async fn create(settings: &[(&str, &str)]) -> Self {
        let server = Server::new("postgres", "QUIT");
        let folder = server.folder.clone();
        let copy = move || {
            hand_over(&folder);
            program::run(Command::new("cp").arg("-Rp").arg(&*TEMPLATE).arg(folder.join("data")))
        };
        tokio::task::spawn_blocking(copy).await.expect("PostgreSQL can be set up");
        let settings = SETTINGS.iter().chain(settings).map(|(name, value)| format!("--{name}={value}")).collect();
        Self { server, settings, databases: AtomicU32::new(0) }
    }

    /// The id of its process, while it runs.
    pub fn pid(&self) -> Option<String> {
        self.server.pid()
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.server.port.number()
    }

    /// The URL of an empty database, for a superuser. It has no query.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    /// The URL of one more empty database.
    pub async fn new_database(&self) -> String {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&format!("CREATE DATABASE {name}")).await;
        self.url_of(&name)
    }

    /// Runs statements in the database of [`url`](Self::url), and gives a line for each row, with `|` between values.
    pub async fn sql(&self, statements: &str) -> String {
        let mut psql = command("psql");
        psql.args(["-XAtq", "-d", &self.url(), "-c", statements]);
        program::run_async(psql).await
    }

    /// Backs up the store in the database of [`url`](Self::url), and gives the URL of a new one that it is restored in.
    pub async fn restored_backup(&self) -> String {
        let (file, url) = (self.server.folder.join("backup"), self.new_database().await);
        let (mut dump, mut restore) = (command("pg_dump"), command("pg_restore"));
        dump.args(["-Fc", "-n", "throughline", "-f"]).arg(&file).arg(self.url());
        restore.args(["-d", &url]).arg(&file);
        program::run_async(dump).await;
        program::run_async(restore).await;
        url
    }

    /// Stops it at once, so that it has to recover from its write-ahead log.
    pub async fn crash(&self) {
        self.server.crash().await;
    }

    /// Shuts it down without waiting for its clients.
    pub async fn stop(&self) {
        self.server.stop("INT").await;
    }

    /// Starts it with the same data and port, and waits until it takes connections.
    pub async fn start_again(&self) {
        let mut postgres = command("postgres");
        postgres.arg("-D").arg(self.data()).arg(format!("--port={}", self.port())).args(&self.settings);
        let is_ready = |pid: u32| {
            let status = fs::read_to_string(self.data().join("postmaster.pid")).unwrap_or_default();
            status.starts_with(&format!("{pid}\n")) && status.trim_end().ends_with("ready")
        };
        self.server.start(postgres, is_ready).await;
    }

    /// Suspends all its processes. Connections stay open, and get no answer.
    pub fn freeze(&self) {
        self.server.signal_all("STOP");
    }

    /// Undoes [`freeze`](Self::freeze).
    pub fn thaw(&self) {
        self.server.signal_all("CONT");
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        self.server.log()
    }

    fn url_of(&self, database: &str) -> String {
        format!("postgres://throughline:{}@127.0.0.1:{}/{database}", Self::PASSWORD, self.port())
    }

    fn data(&self) -> PathBuf {
        self.server.folder.join("data")
    }
}

fn command(name: &str) -> Command {
    let mut command = Command::new(PROGRAMS.join(name));
    command.env_clear().env("LC_ALL", "C").current_dir("/");
    if let Some((user, group)) = *ACCOUNT {
        command.uid(user).gid(group);
    }
    command
}

fn hand_over(folder: &Path) {
    if let Some((user, group)) = *ACCOUNT {
        program::run(Command::new("chown").args(["-R", &format!("{user}:{group}")]).arg(folder));
    }
}
