//! This version beside 0.1.0: a cold build of each, and a first `index` with the same model.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use skillhold_route::model::{EmbeddingModel, ModelProfile};

use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Sample, Stand, median, time_process};
use crate::talk::expect_searched;
use crate::{Setup, crowd};

const ROUNDS: usize = 3;
const SETS: [&str; 2] = ["toole", "nvidia"];

pub(crate) fn measure(Setup { ours, tools, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let builds = tempfile::tempdir()?;
    let (old_build, old_binary) = build(&tools.join("skillhold-0.1.0"), &builds.path().join("old"))?;
    let (new_build, new_binary) = build(&crate::repository(), &builds.path().join("new"))?;

    let source = tempfile::tempdir()?;
    let mut skills = 0;
    for set in SETS {
        skills += crowd::copy(&data.join("routing").join(set), source.path())?.len();
    }
    let model = EmbeddingModel::in_cache(&tools.join("skillhold/cache"), ModelProfile::English).folder;
    let old = Contender::new("0.1.0", [old_binary]);
    let round = |_| {
        let [new, old] = [ours, &old].map(|contender| first_index(contender, source.path(), &model, skills));
        Ok((new?, old?))
    };
    let (new_runs, old_runs) = (0..ROUNDS).map(round).collect::<BenchResult<(Vec<_>, Vec<_>)>>()?;
    let [new_index, old_index] = [new_runs, old_runs].map(median);

    let cpu = |sample: Sample| Amount::Seconds(sample.cpu_seconds);
    let size = Amount::Bytes(fs_err::metadata(new_binary)?.len() as f64);
    Ok(vec![
        Figure::new(format!("A first `index` of {skills} skills with the English model"), new_index)
            .against("0.1.0", old_index)
            .at_least(2.0),
        Figure::new("Its CPU time", cpu(new_index)).beside("Its wall time", new_index).at_least(1.7),
        Figure::new("The binary", size).under(Amount::Bytes(40e6)),
        Figure::new("CPU time of a cold release build", cpu(new_build)).beside("0.1.0", cpu(old_build)).at_most(0.667),
    ])
}

fn build(workspace: &Path, target: &Path) -> BenchResult<(Sample, PathBuf)> {
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--release", "--frozen", "--package=skillhold", "--target-dir"]).arg(target);
    let (sample, output) = time_process(&cargo, |command| _ = command.current_dir(workspace))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok((sample, target.join("release/skillhold")))
}

/// The model comes after the skills, so that none is embedded before.
fn first_index(contender: &Contender, source: &Path, model: &Path, skills: usize) -> BenchResult<Sample> {
    let stand = Stand::new(source)?;
    stand.run(contender, "add SOURCE --routed -a claude-code -y")?;
    stand.run(contender, &format!("model fetch --from {}", model.display()))?;
    let sample = stand.run(contender, "index")?;
    let answer: Value =
        serde_json::from_slice(&stand.command(contender, "find --json train a model").output()?.stdout)?;
    expect_searched(&answer, skills, "hybrid").map(|()| sample)
}
