//! Servers that are a child process.

use std::{collections::BTreeMap, env, path::PathBuf, process::Stdio, time::Duration};

use rmcp::{RoleClient, transport::async_rw::AsyncRwTransport};
use tokio::{
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

use crate::McpError;

/// What any program needs. The rest of the environment holds this server's secrets.
#[cfg(not(windows))]
const INHERITED: &[&str] = &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] =
    &["APPDATA", "COMSPEC", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERPROFILE"];

/// How long a process has to leave after its input has closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// A server that speaks on its standard input and output. It is run directly, with no shell.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Program {
    /// The program, and then its arguments.
    pub command: Vec<String>,
    /// Its environment, beside the few variables that any program needs, such as `PATH` and `HOME`.
    pub env: BTreeMap<String, String>,
    /// Its working directory, and what a relative path to the program starts from. The default is this process's.
    pub directory: Option<PathBuf>,
    /// Whether its standard error joins ours. By default it is discarded, since it can quote what users wrote.
    pub show_stderr: bool,
}

impl Program {
    /// A program and its arguments.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub(crate) fn spawn(&self) -> Result<(Process, AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>), McpError> {
        let (program, arguments) = self.command.split_first().ok_or_else(|| McpError::new("its command is empty"))?;
        let failed = |error| McpError(format!("cannot run `{program}`: {error}"));
        let directory = std::path::absolute(self.directory.clone().unwrap_or_default().join(".")).map_err(failed)?;
        let is_path = program.contains(std::path::is_separator);

        let mut command = plain_command(if is_path { directory.join(program) } else { program.into() });
        command.args(arguments).envs(&self.env).current_dir(directory).stdout(Stdio::piped()).kill_on_drop(true);
        if self.show_stderr {
            command.stderr(Stdio::inherit());
        }
        let warden = appoint_warden(&mut command);
        let mut child = command.spawn().map_err(failed)?;
        let (output, input) = child.stdout.take().zip(child.stdin.take()).expect("both were piped");
        Ok((Process { child, warden }, AsyncRwTransport::new(output, input)))
    }
}

fn plain_command(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Starts a shell that leads the program's process group, and ends the group when its own input closes.
///
/// The kernel closes that pipe however this process dies. Unlike a parent-death signal, this reaches what a launcher
/// such as `npx` has started in turn.
#[cfg(unix)]
fn appoint_warden(program: &mut Command) -> Option<Child> {
    const SCRIPT: &str = "trap '' HUP TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
    let warden = plain_command("/bin/sh".into()).args(["-c", SCRIPT]).process_group(0).spawn();
    let warden = warden.inspect_err(|error| tracing::warn!(%error, "with no /bin/sh, MCP servers can outlive a crash"));
    let warden = warden.ok()?;
    program.process_group(warden.id()?.try_into().ok()?);
    Some(warden)
}

#[cfg(not(unix))]
fn appoint_warden(_: &mut Command) -> Option<Child> {
    None
}

/// Dropping it kills the program and all that it has started.
pub(crate) struct Process {
    child: Child,
    warden: Option<Child>,
}

impl Process {
    pub(crate) async fn exited(&mut self) {
        _ = self.child.wait().await;
    }

    /// Ends a process whose input has been closed. If it leaves by itself, this says how.
    pub(crate) async fn end(mut self) -> Option<McpError> {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        drop(self.warden.take());
        _ = timeout(GRACE, self.child.wait()).await;
        status.map(|status| McpError(format!("its process ended ({status})")))
    }
}
