//! A PostgreSQL server of a test's own, on loopback.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::real::folder;
use crate::world::{Run, World};

pub(crate) const PASSWORD: &str = "hunter2";

pub(crate) struct Cluster {
    /// It has the files.
    pub world: World,
    pub port: u16,
}

fn program(name: &str) -> PathBuf {
    fs_err::canonicalize(folder("SKILLHOLD_TEST_TOOLS").join("bin/postgres")).unwrap().with_file_name(name)
}

/// Runs `statement` in the database at `url`.
#[track_caller]
pub(crate) fn sql(url: &str, statement: &str) -> String {
    let mut psql = Command::new(program("psql"));
    Run::of(psql.env_clear().args([url, "-XAtc", statement])).exits(0).stdout.trim().to_owned()
}

/// The URL of a new database in the cluster at `url`.
pub(crate) fn new_database(url: &str) -> String {
    let name = format!("test_{}", skillhold_model::envelope::Uuid::new_v4().simple());
    sql(&format!("{url}/postgres"), &format!("CREATE DATABASE {name}"));
    format!("{url}/{name}")
}

pub(super) fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    // Below the ports that the kernel gives out, so that none takes it during a restart.
    let ports = std::iter::repeat_with(|| {
        20_000 + (std::process::id() % 100) as u16 * 100 + NEXT.fetch_add(1, Ordering::Relaxed)
    });
    ports.take(100).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Cluster {
    pub(crate) fn start() -> Self {
        let port = free_port();
        let cluster = Self { world: World::new(), port };
        cluster.world.write("password", PASSWORD);
        Run::of(&mut cluster.command("initdb -D data -U team -E UTF8 -A scram-sha-256 --pwfile password --no-sync"))
            .exits(0);
        cluster.configure(&format!("port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''"));
        cluster.control("start");
        cluster
    }

    /// PostgreSQL refuses to run as root, and takes a user namespace for another user.
    fn command(&self, words: &str) -> Command {
        let (name, arguments) = words.split_once(' ').unwrap();
        let mut command = self.world.program("unshare");
        command.args(["--map-user=1", "--map-group=1"]).arg(program(name)).args(arguments.split(' '));
        command.current_dir(&self.world.root);
        command
    }

    pub(crate) fn configure(&self, lines: &str) {
        self.world.write("data/postgresql.conf", format!("{}\n{lines}\n", self.world.read("data/postgresql.conf")));
    }

    #[track_caller]
    pub(crate) fn control(&self, words: &str) {
        Run::of(&mut self.command(&format!("pg_ctl -D data -l log -w {words}"))).exits(0);
    }

    /// Sends a signal to all its processes.
    pub(crate) fn signal(&self, name: &str) {
        let id = self.world.read("data/postmaster.pid").lines().next().unwrap().to_owned();
        let script = format!("kill -{name} {id} && kill -{name} $(cat /proc/{id}/task/{id}/children)");
        Run::of(self.world.program("sh").args(["-c", &script]));
    }

    /// With no database's name.
    pub(crate) fn url(&self) -> String {
        format!("postgres://team:{PASSWORD}@127.0.0.1:{}", self.port)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.world.exists("data/postmaster.pid").then(|| self.signal("CONT"));
        self.command("pg_ctl -D data -w stop -m immediate").output().ok();
    }
}
