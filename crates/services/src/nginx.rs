//! nginx.

use std::{fs, net::TcpStream, process::Command};

use crate::{program, server::Server};

/// An nginx with one server.
pub struct Nginx(Server);

impl Nginx {
    /// Starts one with these directives for every location. The other settings of its proxy are the defaults.
    pub async fn start(directives: &str) -> Self {
        let nginx = Self(Server::new("nginx", "KILL"));
        // Only root can write to the usual places.
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
        let (folders, address) = (folders.concat(), nginx.address());
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
             http {{ access_log off; {folders} server {{ listen {address}; location / {{ {directives} }} }} }}"
        );
        fs::write(nginx.0.folder.join("nginx.conf"), config).expect("the folder can be written");
        let mut command = Command::new(program::find("nginx", ["/usr/sbin".into()], "nginx"));
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(&nginx.0.folder);
        nginx.0.start(command, |_| TcpStream::connect(&address).is_ok()).await;
        nginx
    }

    /// Its host and port.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.0.port.number())
    }
}
