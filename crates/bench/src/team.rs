//! A team's server under load from wrk: finding, beside ranking the same requests in this process.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use skillhold_route::{Index, RankOptions, Ranker, SearchRequest};

use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Running, Stand, timed};
use crate::talk::{MATCHES, expect_searched, tool_call};
use crate::{KEEP_TEXT, Setup, crowd};

const SKILLS: usize = 5000;
const ROUNDS: usize = 3;
const RANKING_PASSES: usize = 10;
const LOAD: &str = "--threads 1 --connections 64 --duration 4s --timeout 10s";
/// The benchmark has a network of its own, so every port is free.
const DATABASE: &str = "postgres://team@127.0.0.1:5432/postgres";
/// Sends the requests of a file in turn, each ready made, and prints the figures as JSON.
const SCRIPT: &str = r#"
local requests, at = {}, 0
function init(arguments)
  for head in io.lines(arguments[1]) do requests[#requests + 1] = head:gsub("\t", "\r\n") end
end
function request() at = at % #requests + 1; return requests[at] end
function done(all, latency)
  local e = all.errors
  print(string.format('{"requests": %d, "micros": %d, "p99": %d, "errors": %d}',
    all.requests, all.duration, latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"#;

#[derive(Clone, Copy, Deserialize)]
struct Load {
    requests: f64,
    micros: f64,
    p99: f64,
    errors: u64,
}

impl Load {
    fn rate(&self) -> f64 {
        self.requests / self.micros * 1e6
    }
}

struct Server<'a> {
    stand: &'a Stand,
    url: String,
    token: String,
    _process: Running,
}

impl<'a> Server<'a> {
    fn start(stand: &'a Stand, ours: &Contender, flags: &str) -> BenchResult<Self> {
        let (_, token) = timed(stand.command(ours, &format!("token add bench --replace {flags}")))?;
        let mut command = stand.command(ours, &format!("serve --http 0 --rate 1000000000 {flags}"));
        let mut process = Running(command.stdout(Stdio::piped()).spawn()?);
        let url = BufReader::new(process.0.stdout.take().ok_or("there is no pipe")?).lines().next();
        Ok(Self {
            stand,
            url: url.ok_or("the server has not started")??,
            token: token.trim().into(),
            _process: process,
        })
    }

    /// With a tab for each line's end.
    fn request(&self, path: &str, body: &Value) -> String {
        let body = body.to_string();
        let mcp = "Accept: application/json, text/event-stream\tMCP-Protocol-Version: 2026-07-28\t\
                   Mcp-Method: tools/call\tMcp-Name: find_skill\t";
        format!(
            "POST {path} HTTP/1.1\tHost: localhost\tAuthorization: Bearer {}\tContent-Type: application/json\t{}\
             Content-Length: {}\t\t{body}",
            self.token,
            if path == "/mcp" { mcp } else { "" },
            body.len(),
        )
    }

    fn load(&self, requests: impl Iterator<Item = String>) -> BenchResult<Load> {
        let script = self.stand.path("load.lua");
        let file = self.stand.path("requests");
        fs_err::write(&script, SCRIPT)?;
        fs_err::write(&file, String::from_iter(requests.map(|request| request + "\n")))?;
        let mut wrk = Command::new("wrk");
        wrk.env_clear().args(LOAD.split(' ')).arg("--script").arg(script).args([&self.url, "--"]).arg(file);
        let load: Load = serde_json::from_str(timed(wrk)?.1.lines().last().unwrap_or_default())?;
        if load.errors > 0 { Err(format!("{} requests have failed", load.errors).into()) } else { Ok(load) }
    }

    fn curl(&self, path: &str, more: &[&str]) -> BenchResult<String> {
        let mut curl = Command::new("curl");
        curl.env_clear().args(["-sSf", "--oauth2-bearer", &self.token]).args(more).arg(format!("{}{path}", self.url));
        Ok(timed(curl)?.1)
    }

    /// The sum of the metrics whose line starts so.
    fn count(&self, start: &str) -> BenchResult<f64> {
        let text = self.curl("/metrics", &[])?;
        Ok(text
            .lines()
            .filter(|line| line.starts_with(start))
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .sum())
    }

    /// The medians of some rounds of ranking in this process and of finding, in turn.
    /// It fails unless each search was ranked and recorded.
    fn finding(&self, path: &str, requests: &[String]) -> BenchResult<[Load; 2]> {
        expect_searched(
            &self.curl("/api/v1/find", &["--data", r#"{"request": "merge PDF files"}"#])?.parse()?,
            SKILLS,
            "lexical",
        )?;
        let body = |request: &String| {
            let arguments = json!({ "request": request, "limit": MATCHES });
            if path == "/mcp" { tool_call("find_skill", &arguments) } else { arguments }
        };
        let mut rounds = [const { Vec::new() }; 2];
        for _ in 0..ROUNDS {
            let ranked = rank_in_process(self.stand, requests)?;
            let before = self.count("skillhold_events_written_total")?;
            let found = self.load(requests.iter().map(|request| self.request(path, &body(request))))?;
            if self.count("skillhold_events_written_total")? - before < found.requests {
                return Err("a search was answered and not recorded".into());
            }
            rounds.iter_mut().zip([ranked, found]).for_each(|(rounds, load)| rounds.push(load));
        }
        let [Some(ranked), Some(found)] = rounds.map(|mut rounds| {
            rounds.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
            rounds.get(ROUNDS / 2).copied()
        }) else {
            return Err("there was no round".into());
        };
        Ok([ranked, found])
    }
}

/// The ranker alone on every core, with the server's index: no policy, no JSON and no record.
fn rank_in_process(stand: &Stand, requests: &[String]) -> BenchResult<Load> {
    let mut folders = fs_err::read_dir(stand.path("home/.cache/skillhold/indexes"))?.flatten();
    let indexes = folders.by_ref().filter_map(|entry| Index::open(&entry.path()));
    let mut rankers = indexes.filter_map(|index| Ranker::new(&[Some(&index)]).ok());
    let ranker = rankers.find(|ranker| ranker.skills() == SKILLS).ok_or("there is no index")?;
    let rank = |request: &String| {
        ranker.rank(&SearchRequest::new(request), None, RankOptions::default(), MATCHES, false).map(drop)
    };
    requests.par_iter().try_for_each(rank)?;
    let start = Instant::now();
    (0..RANKING_PASSES).try_for_each(|_| requests.par_iter().try_for_each(rank))?;
    let micros = start.elapsed().as_micros() as f64;
    Ok(Load { requests: (RANKING_PASSES * requests.len()) as f64, micros, p99: 0.0, errors: 0 })
}

fn share(what: &str, [ranked, own]: [Load; 2]) -> Figure {
    Figure::new(what, Amount::Rate(own.rate())).beside("Ranking in process", Amount::Rate(ranked.rate()))
}

pub(crate) fn measure(Setup { ours, tools, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let sets = data.join("routing");
    let source = tempfile::tempdir()?;
    let requests = crowd::requests(&sets, 1)?;
    crowd::write(&sets, source.path(), SKILLS)?;
    let stand = Stand::new(source.path())?;
    stand.run(ours, "add SOURCE --routed -a claude-code -y")?;
    let server = Server::start(&stand, ours, "-q")?;
    let over_mcp = server.finding("/mcp", &requests)?;
    let [_, served] = over_mcp;
    let mut figures = vec![
        share("`find_skill` over HTTP among 5,000 skills, recorded", over_mcp).at_least(0.5).headline(),
        Figure::new("The 99th percentile of that `find_skill`", Amount::Seconds(served.p99 / 1e6)),
        share("`POST /api/v1/find`", server.finding("/api/v1/find", &requests)?),
    ];
    stand.set_policy(KEEP_TEXT)?;
    figures.push(share("`find_skill`, with its text kept", server.finding("/mcp", &requests)?));
    drop(server);

    let programs = fs_err::canonicalize(tools.join("bin/postgres"))?;
    let program = |name: &str| programs.with_file_name(name);
    // PostgreSQL refuses to run as root.
    let as_another =
        |name| Contender::new(name, ["unshare".into(), "--map-user=1".into(), "--map-group=1".into(), program(name)]);
    stand.run(&as_another("initdb"), "-D ../database -U team -E UTF8 -A trust")?;
    stand.run(&as_another("pg_ctl"), "-D ../database -l ../log -o --unix_socket_directories= -w start")?;
    let measured = with_database(&stand, ours, &Contender::new("psql", [program("psql")]), &requests);
    figures.extend(stand.run(&as_another("pg_ctl"), "-D ../database -m immediate stop").and(measured)?);
    Ok(figures)
}

fn with_database(stand: &Stand, ours: &Contender, psql: &Contender, requests: &[String]) -> BenchResult<[Figure; 3]> {
    let server = Server::start(stand, ours, &format!("-q --database {DATABASE}"))?;
    let [ranked, found] = server.finding("/mcp", requests)?;
    let ask = |sql: &str| {
        let mut command = stand.command(psql, &format!("{DATABASE} -XAtc"));
        command.arg(sql);
        Ok::<_, Box<dyn std::error::Error>>(timed(command)?.1)
    };
    let bytes = ask("SELECT pg_total_relation_size('skillhold_events') / count(*) FROM skillhold_events")?;
    let searches = ask("SELECT correlation FROM skillhold_events ORDER BY number DESC LIMIT 100000")?;
    let report = |id: &str| json!({ "correlation_id": id, "outcome": "no_skill" });
    let reported = server.load(searches.lines().map(|id| server.request("/api/v1/outcomes", &report(id))))?;
    if reported.requests > searches.lines().count() as f64 {
        return Err("a report was sent twice".into());
    }
    Ok([
        share("`find_skill`, with its text kept in PostgreSQL", [ranked, found]),
        Figure::new("`POST /api/v1/outcomes` to PostgreSQL", Amount::Rate(reported.rate())),
        Figure::new("A search with its text in PostgreSQL, with the indexes", Amount::Bytes(bytes.trim().parse()?)),
    ])
}
