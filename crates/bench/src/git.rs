//! Installing from real git servers on loopback, beside npm `skills`, qntx/skill and skillcask.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::figure::{Amount, Figure};
use crate::https_server::{ADDRESS, HttpsServer};
use crate::stand::{BenchResult, Contender, Sample, Stand, count_skills, median};
use crate::{ROUNDS, Setup};

const SLOW_ROUNDS: usize = 3;
const HOSTS: &str = "-a claude-code codex -y";
const SKILL: &str =
    "---\nname: tides\ndescription: Reads tide tables. Use when the user asks about tides.\n---\n\nLook it up.\n";
/// 200 MB that do not compress, half in large files and half in small ones: each kind's folder, number and size.
const OTHER_FILES: [(&str, usize, u64); 2] = [("media", 25, 4_000_000), ("code", 5000, 20_000)];

pub(crate) fn measure(Setup { ours, npm, qntx, tools, corpus, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let served = tempfile::tempdir()?;
    let monorepo = served.path().join("monorepo");
    generate(&monorepo)?;
    publish(&monorepo, &served.path().join("mono.git"), true)?;
    publish(corpus, &served.path().join("small.git"), true)?;
    publish(corpus, &served.path().join("unfiltered.git"), false)?;
    let server = GitServer::start(served.path().to_owned())?;

    let one = format!("add git://{}/mono.git -s tides {HOSTS}", server.address);
    let [(own, own_bytes), (theirs, _)] = server.race([(ours, &one), (npm, &one)], 1, SLOW_ROUNDS)?;
    let [small, unfiltered] =
        ["small", "unfiltered"].map(|name| format!("add git://{}/{name}.git {HOSTS}", server.address));
    let skills = count_skills(&corpus.join("skills"))?;
    let [(filtered, _), (whole, _)] = server.race([(ours, &small), (ours, &unfiltered)], skills, ROUNDS)?;

    // skillcask takes no other kind of URL, and no folder.
    let https = HttpsServer::start(served.path())?;
    let skillcask = Contender::new("skillcask", [tools.join("cargo/bin/skillcask")]);
    let [ours, npm, qntx, skillcask] = [ours, npm, qntx, &skillcask].map(|contender| https.client(contender));
    let url = format!("https://{ADDRESS}/git/small.git");
    let (add, their_add) = (format!("add {url} {HOSTS}"), format!("add git:{url}@main"));
    let entries = [(&ours, add.as_str()), (&npm, &add), (&qntx, &add), (&skillcask, &their_add)];
    let [all, by_npm, by_qntx, by_skillcask] = server.race(entries, skills, ROUNDS)?.map(|(sample, _)| sample);
    let everything = |name, theirs| {
        Figure::new("Audit and install all of anthropics/skills over HTTPS", all).against(name, theirs).at_least(1.0)
    };
    Ok(vec![
        Figure::new("Install one skill from a repository of 200 MB", own).against("`skills`", theirs).at_least(5.0),
        Figure::new("Bytes that the server sends for it", own_bytes).under(Amount::Bytes(2e6)),
        everything("`skills`", by_npm),
        everything("qntx/skill", by_qntx),
        everything("skillcask", by_skillcask),
        Figure::new("The same from `git daemon`", filtered).beside("If it leaves no file out", whole).at_most(1.1),
    ])
}

fn generate(folder: &Path) -> BenchResult<()> {
    fs_err::create_dir_all(folder.join("skills/tides"))?;
    fs_err::write(folder.join("skills/tides/SKILL.md"), SKILL)?;
    let noise = fs_err::File::open("/dev/urandom")?;
    for (kind, count, size) in OTHER_FILES {
        for number in 0..count {
            let inner = folder.join(format!("{kind}/part-{}", number / 20));
            fs_err::create_dir_all(&inner)?;
            io::copy(&mut (&noise).take(size), &mut fs_err::File::create(inner.join(format!("file-{number}.bin")))?)?;
        }
    }
    Ok(())
}

fn git() -> Command {
    let mut command = Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    // skillcask refuses a commit of the last three days.
    command.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2025-01-01T00:00:00Z")));
    command
}

/// Makes `repository` a packed one, as a forge keeps it, whose one commit has `files`.
fn publish(files: &Path, repository: &Path, allows_filters: bool) -> BenchResult<()> {
    let commit = "-c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0 commit --quiet --message=all";
    let filters = format!("config uploadpack.allowFilter {allows_filters}");
    for words in
        ["init --quiet --initial-branch=main", "add --all --force", commit, "repack -a -d --quiet --window=0", &filters]
    {
        let mut command = git();
        command.arg("--git-dir").arg(repository).arg("--work-tree").arg(files).args(words.split(' '));
        if !command.status()?.success() {
            return Err(format!("git {words} failed").into());
        }
    }
    Ok(())
}

/// It serves each repository of a folder for as long as the benchmark runs.
struct GitServer {
    address: SocketAddr,
    sent: Arc<AtomicU64>,
}

impl GitServer {
    fn start(folder: PathBuf) -> BenchResult<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Self { address: listener.local_addr()?, sent: Arc::default() };
        let sent = Arc::clone(&server.sent);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (folder, sent) = (folder.clone(), Arc::clone(&sent));
                // A connection that fails makes its client fail, which ends the benchmark.
                std::thread::spawn(move || serve(&folder, stream, &sent));
            }
        });
        Ok(server)
    }

    /// The median time of each command with a new project and an empty cache, and the most bytes that it was sent. Each
    /// must install as many as `skills`.
    fn race<const N: usize>(
        &self,
        entries: [(&Contender, &str); N],
        skills: usize,
        rounds: usize,
    ) -> BenchResult<[(Sample, Amount); N]> {
        let mut results = [const { (Vec::new(), 0) }; N];
        for _ in 0..rounds {
            for ((contender, words), (samples, bytes)) in entries.iter().zip(&mut results) {
                let stand = Stand::new(Path::new(""))?;
                samples.push(stand.run(contender, words)?);
                stand.expect_installed(skills)?;
                *bytes = self.sent.swap(0, Ordering::SeqCst).max(*bytes);
            }
        }
        Ok(results.map(|(samples, bytes)| (median(samples), Amount::Bytes(bytes as f64))))
    }
}

/// Lets a daemon answer on `stream`, and adds each byte to `sent` before the client can have it.
fn serve(folder: &Path, mut stream: TcpStream, sent: &AtomicU64) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut command = git();
    command.args(["daemon", "--inetd", "--export-all", "--log-destination=none", "--base-path=."]).current_dir(folder);
    let mut daemon = command.stdin(OwnedFd::from(stream.try_clone()?)).stdout(Stdio::piped()).spawn()?;
    let mut answer = daemon.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let mut chunk = vec![0; 1 << 16];
    while let Some(bytes) = answer.read(&mut chunk).map(|length| chunk.get(..length).filter(|_| length > 0))? {
        sent.fetch_add(bytes.len() as u64, Ordering::SeqCst);
        io::Write::write_all(&mut stream, bytes)?;
    }
    daemon.wait().map(drop)
}
