//! Starting a script, beside bubblewrap and Anthropic's sandbox-runtime.

use std::process::Command;
use std::time::Instant;

use crate::Setup;
use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Sample, Stand, median};

const ROUNDS: usize = 300;
/// sandbox-runtime takes part in one round of this many.
const SLOW_EVERY: usize = 15;
const SCRIPT: &str = ".agents/skills/ping/ping.sh";
const BUBBLEWRAP: &str = "--ro-bind / / --dev /dev --proc /proc --unshare-all --die-with-parent --new-session";

pub(crate) fn measure(Setup { ours, tools, corpus, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let source = tempfile::tempdir()?;
    fs_err::write(source.path().join("SKILL.md"), "---\nname: ping\ndescription: Answers.\n---\nRun ping.sh.\n")?;
    fs_err::write(source.path().join("ping.sh"), "echo pong\n")?;
    let small = Stand::new(source.path())?;
    let large = Stand::new(source.path())?;
    small.run(ours, "add SOURCE -a codex -y")?;
    large.run(ours, "add SOURCE -a codex -y")?;
    large.run(ours, &format!("add {} -a codex -y", corpus.display()))?;

    let runtime = tools.join("npm/node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js");
    let runtime = Contender::new("sandbox-runtime", [tools.join("bin/node"), runtime]);
    let bare = Contender::new("bash", ["bash".into()]);
    let bubblewrap = Contender::new("bubblewrap", ["bwrap".into()]);
    let mut rows = [
        (small.command(&bare, SCRIPT), 1),
        (small.command(&bubblewrap, &format!("{BUBBLEWRAP} bash {SCRIPT}")), 1),
        (small.command(ours, "run ping ping.sh"), 1),
        (large.command(ours, "run ping ping.sh"), 1),
        (small.command(&runtime, &format!("bash {SCRIPT}")), SLOW_EVERY),
    ];
    let mut samples = [const { Vec::new() }; 5];
    for round in 0..ROUNDS {
        for ((command, _), samples) in rows.iter_mut().zip(&mut samples).filter(|((_, every), _)| round % every == 0) {
            samples.push(time(command)?);
        }
    }
    let [bare, bubblewrap, own, among_others, runtime] = samples.map(median);
    let added = |sample: Sample| Amount::Seconds(sample.seconds - bare.seconds);
    let figure = |what, own| Figure::new(what, added(own)).beside("bubblewrap", added(bubblewrap)).at_most(1.5);
    Ok(vec![
        figure("Time that `run` adds to a script", own).headline(),
        figure("Time that `run` adds, with anthropics/skills in the project", among_others),
        Figure::new("`run` a script that echoes", own).against("sandbox-runtime", runtime).at_least(30.0),
    ])
}

fn time(command: &mut Command) -> BenchResult<Sample> {
    // The kernel takes namespaces apart after their program has ended, and the next should not pay for that.
    std::thread::sleep(std::time::Duration::from_millis(30));
    let start = Instant::now();
    let output = command.env("PATH", "/usr/bin:/bin").output()?;
    let seconds = start.elapsed().as_secs_f64();
    if !output.status.success() || output.stdout != b"pong\n" {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(Sample { seconds, ..Sample::default() })
}
