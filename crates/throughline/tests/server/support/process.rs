//! The real binary, in a directory of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{eventually, soon};

/// The command, with none of this process's keys or proxies in its environment.
pub(crate) fn throughline(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_throughline"));
    command.current_dir(directory).env_clear().kill_on_drop(true);
    command
}

pub(crate) fn directory_with(config: impl AsRef<[u8]>) -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("throughline.toml"), config).unwrap();
    directory
}

/// Runs a command that ends by itself, and gives whether it succeeded with all that it printed.
pub(crate) async fn run(command: &mut Command) -> (bool, String) {
    let output = soon(command.output()).await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub(crate) struct Process {
    child: Child,
    pub(crate) log: PathBuf,
    pub(crate) address: String,
    /// What it printed as it started.
    pub(crate) greeting: String,
}

impl Process {
    /// Starts a server, whose log is added to `server.log` in its directory.
    pub(crate) async fn start(command: &mut Command) -> Self {
        Self::start_on(command, 0).await
    }

    pub(crate) async fn start_on(command: &mut Command, port: u16) -> Self {
        let log = command.as_std().get_current_dir().unwrap().join("server.log");
        command.stdout(Stdio::piped()).stderr(fs::File::options().create(true).append(true).open(&log).unwrap());
        let mut child = command.args(["--listen", &format!("127.0.0.1:{port}")]).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let greeting = String::from_utf8(soon(output.fill_buf()).await.unwrap().into()).unwrap();
        let address = greeting.lines().next().and_then(|line| line.strip_prefix("Listening on http://"));
        let address = address.unwrap_or_else(|| panic!("it did not start: {}", fs::read_to_string(&log).unwrap()));
        Self { address: address.into(), child, log, greeting }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    /// `kill -9`.
    pub(crate) async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    pub(crate) async fn exited_cleanly(&mut self) -> bool {
        soon(self.child.wait()).await.unwrap().success()
    }
}

pub(crate) async fn signal(name: &str, processes: &[Process]) {
    let ids = String::from_iter(processes.iter().map(|process| format!(" {}", process.id())));
    assert!(run(Command::new("sh").args(["-c", &format!("kill -{name}{ids}")])).await.0);
    // A process can run on for a while after `kill` has returned.
    for process in processes.iter().filter(|_| name == "STOP") {
        let state = async || run(Command::new("ps").args(["-o", "stat=", "-p", &process.id().to_string()])).await.1;
        eventually(async || state().await.starts_with('T')).await;
    }
}
