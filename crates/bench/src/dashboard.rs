//! The requests of the dashboard's first page, beside `status`, which has the same skills to look at.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::figure::Figure;
use crate::stand::{BenchResult, Running, Sample, Stand, median, timed};
use crate::{Setup, crowd};

const SKILLS: usize = 10_000;
const ROUNDS: usize = 5;
/// The first shows the page, and the others fill in a part of it each.
const ROUTES: [&str; 4] = ["attention", "findings", "updates", "idle"];

pub(crate) fn measure(Setup { ours, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let source = tempfile::tempdir()?;
    crowd::write(&data.join("routing"), source.path(), SKILLS)?;
    let stand = Stand::new(source.path())?;
    stand.run(ours, "add SOURCE -a claude codex --yes")?;
    let mut server = Running(stand.command(ours, "ui --no-open --json").stdout(Stdio::piped()).spawn()?);
    let line = BufReader::new(server.0.stdout.take().ok_or("there is no pipe")?).lines().next();
    let announced: Value = line.ok_or("the dashboard has not started")??.parse()?;
    let link = announced.get("url").and_then(Value::as_str).and_then(|link| link.split_once("#token="));
    let (origin, token) = link.ok_or("the dashboard gives no link")?;
    let ask = |routes: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail", "--fail-early", "--parallel", "--parallel-immediate", "--noproxy", "*"]);
        curl.args(["--oauth2-bearer", token]).args(routes.iter().map(|route| format!("{origin}view/{route}")));
        timed(curl)
    };
    let edited = fs_err::read_dir(stand.path("project/.agents/skills"))?.next().ok_or("there is no skill")??.path();
    let after_an_edit = |round: usize| -> BenchResult<Sample> {
        fs_err::write(edited.join("notes.md"), round.to_string())?;
        let (sample, answer) = ask(&ROUTES[..1])?;
        let answer: Value = answer.parse()?;
        let counts = ["/all", "/drift/all"].map(|pointer| answer.pointer(pointer).and_then(Value::as_u64));
        if counts == [Some(SKILLS as u64), Some(1)] { Ok(sample) } else { Err("the edit is not shown".into()) }
    };
    let rounds =
        |sample: &dyn Fn(usize) -> BenchResult<Sample>| (0..ROUNDS).map(sample).collect::<BenchResult<_>>().map(median);

    let changed = rounds(&after_an_edit)?;
    let status = rounds(&|_| Ok(timed(stand.command(ours, "status --json"))?.0))?;
    let (filled, _) = ask(&ROUTES)?;
    let unchanged = rounds(&|_| Ok(ask(&ROUTES)?.0))?;
    let figure = |what: &str, sample| {
        Figure::new(format!("The first page of 10,000 skills: {what}"), sample).beside("`status`", status)
    };
    Ok(vec![
        figure("all its requests, with nothing changed", unchanged).at_most(1.0),
        figure("drift and dropped skills, just after an edit", changed).at_most(1.0),
        figure("its slow parts, which audit all skills and read their source", filled),
    ])
}
