//! A real PgBouncer in transaction mode, which knows nothing of prepared statements.

use std::net::TcpStream;
use std::process::{Child, Stdio};

use super::cluster::{Cluster, PASSWORD, free_port, new_database, sql};
use crate::world::{Run, World, eventually};

const PROGRAM: &str = "/usr/sbin/pgbouncer";

pub(super) struct Pooler {
    process: Child,
    /// With no database's name.
    pub url: String,
}

impl Pooler {
    /// `databases` are more lines for the section of that name.
    pub(super) fn before(cluster: &Cluster, databases: &str) -> Self {
        let (world, port) = (&cluster.world, free_port());
        // The setting came with the support for them, in 1.21.
        let version = world.tool(PROGRAM, &["--version"]);
        let minor: u32 = version.split('.').nth(1).unwrap().parse().unwrap();
        let unprepared = if minor >= 21 { "max_prepared_statements = 0" } else { "" };
        // Few sessions, taken in turn, so that a client seldom gets the same one twice.
        let settings = format!(
            "[databases]\n{databases}\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\nserver_idle_timeout = 2\n\
             server_login_retry = 0\nmax_client_conn = 500\n{unprepared}\n",
            cluster.port
        );
        world.write("pgbouncer.ini", settings);
        world.write("users", format!("\"team\" \"{PASSWORD}\"\n"));
        // Like PostgreSQL, it refuses to run as root.
        let mut command = world.program("unshare");
        command.args(["--map-user=1", "--map-group=1", PROGRAM, "pgbouncer.ini"]).current_dir(&world.root);
        let process = command.stderr(Stdio::null()).spawn().unwrap();
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { process, url: cluster.url().replace(&cluster.port.to_string(), &port.to_string()) }
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}

#[test]
#[ignore = "run by scripts/test-real"]
fn the_tests_of_the_loop_and_of_the_server_pass_behind_it() {
    let cluster = Cluster::start();
    super::pass_the_tests_at(&Pooler::before(&cluster, "").url, &cluster);
}

#[test]
#[ignore = "run by scripts/test-real"]
fn each_write_has_its_settings_and_the_pools_sessions_keep_none() {
    let cluster = Cluster::start();
    cluster.configure("synchronous_commit = off\ndefault_transaction_isolation = serializable");
    cluster.control("restart");
    let direct = new_database(&cluster.url());
    let name = direct.rsplit('/').next().unwrap();
    // Its one session starts with our own name, which must not pass for a direct connection.
    let line =
        format!("team = host=127.0.0.1 port={} dbname={name} pool_size=1 application_name=skillhold", cluster.port);
    let pooler = Pooler::before(&cluster, &line);
    let pooled = format!("{}/team", pooler.url);
    let world = World::installed(&["a"]);
    let add = |name: &str, url: &str| world.run(&format!("token add {name} --database {url}")).exits(0);
    // The first to come make the tables, all at once.
    std::thread::scope(|threads| ["a", "b", "c"].into_iter().for_each(|name| _ = threads.spawn(|| add(name, &pooled))));

    let state = "concat_ws(' ', current_setting('synchronous_commit'), current_setting('transaction_isolation'),
                 current_setting('idle_in_transaction_session_timeout'), (SELECT count(*) > 0 FROM pg_prepared_statements))";
    let watch = format!(
        "CREATE TABLE seen (number serial, state text);
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO seen (state) VALUES ({state} || ' ' || current_setting('application_name')); RETURN NULL; END $$;
         CREATE TRIGGER note AFTER UPDATE ON skillhold_members FOR EACH ROW EXECUTE FUNCTION note()"
    );
    sql(&direct, &watch);
    add("direct", &direct);
    add("pooled", &pooled);
    assert_eq!(sql(&pooled, &format!("SELECT {state}")), "off serializable 0 f");
    let seen = sql(&direct, "SELECT state FROM seen ORDER BY number");
    assert_eq!(seen, "on read committed 1min t skillhold\non read committed 1min f skillhold");
}

#[test]
#[ignore = "run by scripts/test-real"]
fn what_it_refuses_is_explained() {
    let cluster = Cluster::start();
    let pooler = Pooler::before(&cluster, "");
    let url = new_database(&pooler.url);
    let world = World::installed(&["a"]);
    let list = |url: &str| Run::of(&mut world.command(&format!("token list --database {url}")));
    list(&url.replace(PASSWORD, "wrong")).exits(5).says("PGPASSWORD");
    list(&format!("{url}?options=-csearch_path%3Downed")).exits(5).says("ALTER ROLE");
}
