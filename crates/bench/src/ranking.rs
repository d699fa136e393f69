//! How the ranking holds up on requests and catalogs that are unlike those that it was fitted on.

use std::path::Path;

use serde_json::Value;
use skillhold_route::gate::THRESHOLDS;

use crate::Setup;
use crate::crowd::{self, Labelled};
use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Stand, timed};

const SHORT_WORDS: usize = 6;
const SMALL_CATALOG: usize = 30;

/// A project with the model, whose skills change.
struct BenchCatalog<'a> {
    stand: Stand,
    ours: &'a Contender,
}

impl BenchCatalog<'_> {
    fn change(&self, words: &str) -> BenchResult<()> {
        self.stand.run(self.ours, &format!("{words} -y"))?;
        self.stand.run(self.ours, "index").map(drop)
    }

    fn add(&self, set: &str) -> BenchResult<()> {
        self.change(&format!("add ../{set} --routed --no-deps -a claude-code"))
    }

    /// What `words` print for a file of `requests`.
    fn ask(&self, words: &str, requests: &[Labelled]) -> BenchResult<String> {
        let lines = requests.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        fs_err::write(self.stand.path("requests.jsonl"), lines.join("\n"))?;
        Ok(timed(self.stand.command(self.ours, &format!("{words} ../requests.jsonl")))?.1)
    }

    /// The figures of `eval` under `keys`.
    fn eval<const N: usize>(&self, flags: &str, requests: &[Labelled], keys: [&str; N]) -> BenchResult<[f64; N]> {
        let scores: Value = self.ask(&format!("eval --json{flags}"), requests)?.parse()?;
        let found = Vec::from_iter(keys.iter().filter_map(|key| scores.get(key)?.as_f64()));
        found.try_into().map_err(|_| format!("{keys:?} are not all in {scores}").into())
    }

    /// How many of the answers by words that the hook would pass on are right, and how many real requests get one.
    fn hook(&self, set: &str, requests: &[Labelled]) -> BenchResult<[Figure; 2]> {
        let mut spoken = 0.0;
        let mut right = 0.0;
        let mut reached = 0.0;
        for (line, Labelled { relevant, .. }) in self.ask("find --lexical --batch", requests)?.lines().zip(requests) {
            let answer: Value = line.parse()?;
            if answer
                .pointer("/confidence/value")
                .and_then(Value::as_f64)
                .is_some_and(|value| value >= f64::from(THRESHOLDS.speaks_from))
            {
                let top = answer.pointer("/data/matches/0/name");
                spoken += 1.0;
                right += f64::from(relevant.iter().any(|name| top.is_some_and(|top| top == name)));
                reached += f64::from(!relevant.is_empty());
            }
        }
        let real = requests.iter().filter(|request| !request.relevant.is_empty()).count() as f64;
        Ok([
            share(&format!("{set}: real requests that get a hook suggestion, by words"), reached / real),
            share(&format!("{set}: suggestions that are right"), right / spoken),
        ])
    }
}

fn share(what: &str, share: f64) -> Figure {
    Figure::new(what, Amount::Share(share))
}

/// `requests` for a catalog of only `skills`: those for one of them or for none, and those that have lost theirs.
fn among(skills: &[&str], requests: &[Labelled]) -> (Vec<Labelled>, Vec<Labelled>) {
    let has = |name: &String| skills.contains(&name.as_str());
    let orphans = requests.iter().filter(|one| !one.relevant.is_empty() && !one.relevant.iter().any(has));
    (
        requests.iter().filter(|one| one.relevant.iter().all(has)).cloned().collect(),
        orphans.map(|one| Labelled { query: one.query.clone(), relevant: Vec::new() }).collect(),
    )
}

pub(crate) fn measure(Setup { ours, tools, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let catalog = BenchCatalog { stand: Stand::new(Path::new(""))?, ours };
    catalog.stand.fetch_models(ours, tools)?;
    let file = |path: &str| crowd::lines::<Labelled>(&data.join("routing").join(path));
    let mut figures = Vec::new();
    let mut names = Vec::new();
    for set in ["zh-books", "toole", "nvidia"] {
        names = crowd::copy(&data.join("routing").join(set), &catalog.stand.path(set))?;
        catalog.add(set)?;
        figures.extend(catalog.hook(set, &file(&format!("{set}/dev.jsonl"))?)?);
        if set == "toole" {
            for (flags, how) in [(" --lexical", "by words"), ("", "with meaning")] {
                let [hit] = catalog.eval(flags, &file("toole/history.jsonl")?, ["hit_at_1"])?;
                figures.push(share(&format!("toole: Hit@1 {how}, on held-out requests"), hit));
            }
        }
        catalog.change("remove *")?;
    }
    figures.extend(nvidia(&catalog, &names, &file("nvidia/dev.jsonl")?)?);
    Ok(figures)
}

fn nvidia(catalog: &BenchCatalog<'_>, names: &[String], requests: &[Labelled]) -> BenchResult<[Figure; 5]> {
    let only = |skills: &[&str]| {
        let others = Vec::from_iter(names.iter().map(String::as_str).filter(|name| !skills.contains(name)));
        catalog.add("nvidia")?;
        catalog.change(&format!("remove {}", others.join(" "))).map(|()| among(skills, requests))
    };
    let every = |step| names.iter().map(String::as_str).step_by(step);
    let (_, orphans) = only(&Vec::from_iter(every(2)))?;
    let [orphans_refused] = catalog.eval("", &orphans, ["refused"])?;
    let (few, _) = only(&Vec::from_iter(every(names.len() / SMALL_CATALOG).take(SMALL_CATALOG)))?;
    let [few_refused, few_error] = catalog.eval("", &few, ["refused", "calibration_error"])?;

    catalog.add("nvidia")?;
    let cut = |one: &Labelled| {
        let query = Vec::from_iter(one.query.split_whitespace().take(SHORT_WORDS)).join(" ");
        Labelled { query, relevant: one.relevant.clone() }
    };
    let [short_kept] = catalog.eval("", &Vec::from_iter(requests.iter().map(cut)), ["kept"])?;
    ["toole", "zh-books"].into_iter().try_for_each(|set| catalog.add(set))?;
    let [together_refused] = catalog.eval("", requests, ["refused"])?;
    Ok([
        share(
            "nvidia: answered with another skill, when theirs is among a half that is missing",
            1.0 - orphans_refused,
        ),
        share("nvidia: kept, when cut to their first six words", short_kept),
        share("nvidia: off-topic refused, with all three sets installed", together_refused),
        share("nvidia: off-topic refused, among 30 of its skills", few_refused),
        Figure::new("nvidia: calibration error among those 30", Amount::Plain(few_error)),
    ])
}
