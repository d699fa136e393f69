//! Git's own HTTP backend behind lighttpd with TLS, as a forge serves repositories.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::stand::{BenchResult, Contender, Running, timed};

/// The benchmark has a network of its own, so every port is free.
pub(crate) const ADDRESS: &str = "localhost:8443";
const NEW_KEY: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1";
const CERTIFICATES: [&str; 2] = [
    "-subj /CN=bench -keyout ca.key -out ca.pem",
    "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
     -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
];
const SETTINGS: &str = r#"
server.modules = ("mod_alias", "mod_setenv", "mod_cgi", "mod_openssl")
server.bind = "127.0.0.1"
server.port = 8443
server.document-root = var.CWD
server.errorlog = var.CWD + "/errors"
server.stream-response-body = 2
ssl.engine = "enable"
ssl.pemfile = var.CWD + "/server.pem"
ssl.privkey = var.CWD + "/server.key"
alias.url = ("/git" => env.BACKEND)
cgi.assign = ("" => "")
setenv.set-environment = ("GIT_PROJECT_ROOT" => var.CWD, "GIT_HTTP_EXPORT_ALL" => "1")
"#;

/// It serves each repository of a folder under `/git`.
pub(crate) struct HttpsServer {
    authority: PathBuf,
    _process: Running,
}

impl HttpsServer {
    pub(crate) fn start(folder: &Path) -> BenchResult<Self> {
        for words in CERTIFICATES {
            let mut openssl = Command::new("openssl");
            openssl.args(NEW_KEY.split(' ').chain(words.split(' '))).current_dir(folder);
            timed(openssl)?;
        }
        fs_err::write(folder.join("lighttpd.conf"), SETTINGS)?;
        let mut git = Command::new("git");
        git.arg("--exec-path");
        let backend = Path::new(timed(git)?.1.trim()).join("git-http-backend");
        let mut lighttpd = Command::new("/usr/sbin/lighttpd");
        lighttpd.args(["-D", "-f", "lighttpd.conf"]).env_clear().env("BACKEND", backend).current_dir(folder);
        let process = Running(lighttpd.spawn()?);
        let is_up =
            |_: &u8| TcpStream::connect(ADDRESS).map_err(|_| std::thread::sleep(Duration::from_millis(50))).is_ok();
        (0..100).find(is_up).ok_or("lighttpd has not started")?;
        Ok(Self { authority: folder.join("ca.pem"), _process: process })
    }

    /// `contender`, with trust in this server's certificate.
    pub(crate) fn client(&self, contender: &Contender) -> Contender {
        let trust = ["GIT_SSL_CAINFO", "SKILLCASK_CA_FILE"].map(|name| format!("{name}={}", self.authority.display()));
        let env = ["env".into()].into_iter().chain(trust.map(PathBuf::from));
        Contender::new(contender.name, Vec::from_iter(env.chain(contender.program().iter().cloned())))
    }
}
