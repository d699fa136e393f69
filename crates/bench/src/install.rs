//! Installing, verifying and looking, beside `gh skill` and npm `skills`.

use std::path::Path;

use crate::stand::{Contender, Fallible, Sample, Stand, count_skills, median};
use crate::{ROUNDS, Setup};

const SCALE_ROUNDS: usize = 3;

pub(crate) fn measure(setup @ Setup { ours, npm, tools, .. }: &Setup) -> Fallible<()> {
    beside_peers(setup, "", |_| Ok(()))?;
    verify(ours, &tools.join("hosts/bin"))?;
    let sources = tempfile::tempdir()?;
    let (thousand, ten_thousand) = (sources.path().join("1000"), sources.path().join("10000"));
    generate(&thousand, 1000)?;
    generate(&ten_thousand, 10_000)?;
    scale(ours, &thousand, &ten_thousand)?;
    look(ours, npm, &thousand)
}

/// Installs `corpus` for two hosts, each time into a new project with a new home, which `prepare` may furnish.
pub(crate) fn beside_peers(
    Setup { ours, npm, tools, corpus }: &Setup,
    remark: &str,
    prepare: impl Fn(&Stand) -> Fallible<()>,
) -> Fallible<()> {
    let gh = &Contender::new("gh skill", [tools.join("bin/gh")]);
    let gh_install = |host| format!("skill install SOURCE --from-local --all --agent {host}");
    let entries = [
        (ours, vec!["add SOURCE -a claude-code codex -y".to_owned()]),
        (gh, vec![gh_install("claude-code"), gh_install("codex")]),
        (npm, vec!["add SOURCE -a claude-code codex -y".to_owned()]),
    ];
    let mut samples = [const { Vec::new() }; 3];
    // Round by round, so that a slow spell of the machine falls on all alike.
    for _ in 0..ROUNDS {
        for ((contender, commands), samples) in entries.iter().zip(&mut samples) {
            let stand = Stand::new(corpus)?;
            prepare(&stand)?;
            let runs = commands.iter().map(|words| stand.run(contender, words)).collect::<Fallible<Vec<_>>>()?;
            stand.expect_installed(count_skills(&corpus.join("skills"))?)?;
            samples.push(runs.into_iter().fold(Sample::default(), Sample::then));
        }
    }
    let medians = samples.map(median);
    println!("| Install anthropics/skills for two hosts{remark} | Time | Times ours |\n|---|---|---|");
    for ((contender, _), sample) in entries.iter().zip(medians) {
        println!("| `{}` | {sample} | {:.1} |", contender.name, sample.seconds / medians[0].seconds);
    }
    Ok(())
}

/// Verifies 20 skills in two hosts, beside the least that any check by those hosts could cost.
fn verify(ours: &Contender, hosts: &Path) -> Fallible<()> {
    const SKILLS: usize = 20;
    let source = tempfile::tempdir()?;
    generate(source.path(), SKILLS)?;
    let stand = Stand::new(source.path())?.with_programs(hosts)?;
    stand.run(ours, "add SOURCE -a claude-code codex -y")?;
    stand.expect_installed(SKILLS)?;
    let (claude, codex) =
        (Contender::new("claude", [hosts.join("claude")]), Contender::new("codex", [hosts.join("codex")]));
    let mut samples = [const { Vec::new() }; 3];
    for _ in 0..ROUNDS {
        // `--strict` fails unless every skill was loaded.
        let runs = [
            stand.run(&claude, "-p /context")?.then(stand.run(&codex, "debug prompt-input --disable plugins")?),
            stand.run(ours, "verify skill-00000 --strict")?,
            stand.run(ours, "verify --strict")?,
        ];
        samples.iter_mut().zip(runs).for_each(|(samples, run)| samples.push(run));
    }
    let medians = samples.map(median);
    println!("\n| With {SKILLS} skills in Claude Code and Codex | Time | Times the first |\n|---|---|---|");
    let names =
        ["One start of each host, to print its context", "`skillhold verify` of one", "`skillhold verify` of all"];
    for (name, sample) in names.iter().zip(medians) {
        println!("| {name} | {sample} | {:.1} |", sample.seconds / medians[0].seconds);
    }
    Ok(())
}

fn scale(ours: &Contender, thousand: &Path, ten_thousand: &Path) -> Fallible<()> {
    let mut samples = [const { Vec::new() }; 2];
    // Deleted only at the end: a file system is slow for a while after so many deletions.
    let mut stands = Vec::new();
    for _ in 0..SCALE_ROUNDS {
        for (source, samples) in [thousand, ten_thousand].into_iter().zip(&mut samples) {
            let stand = Stand::new(source)?;
            samples.push(stand.run(ours, "add SOURCE -a claude-code codex -y")?);
            stand.expect_installed(count_skills(&source.join("skills"))?)?;
            stands.push(stand);
        }
    }
    let [small, large] = samples.map(median);
    println!("\n| Install for two hosts | Time | Times the first | Peak memory |\n|---|---|---|---|");
    for (name, sample) in [("1,000", small), ("10,000", large)] {
        let ratio = sample.seconds / small.seconds;
        println!("| {name} skills | {sample} | {ratio:.1} | {} MiB |", sample.peak_kib / 1024);
    }
    Ok(())
}

/// The commands that find nothing to do, each tool in a project that it set up itself.
fn look(ours: &Contender, npm: &Contender, thousand: &Path) -> Fallible<()> {
    let (our_stand, their_stand) = (Stand::new(thousand)?, Stand::new(thousand)?);
    for (contender, stand) in [(ours, &our_stand), (npm, &their_stand)] {
        stand.run(contender, "add SOURCE -a claude-code codex -y")?;
        stand.expect_installed(1000)?;
    }
    let entries = [
        (npm, &their_stand, "list"),
        (ours, &our_stand, "list"),
        (ours, &our_stand, "status"),
        (ours, &our_stand, "sync"),
    ];
    let mut samples = [const { Vec::new() }; 4];
    for _ in 0..ROUNDS {
        for ((contender, stand, words), samples) in entries.iter().zip(&mut samples) {
            samples.push(stand.run(contender, words)?);
        }
    }
    let medians = samples.map(median);
    println!("\n| With 1,000 skills installed | Time | Times as fast as `skills list` |\n|---|---|---|");
    for ((contender, _, words), sample) in entries.iter().zip(medians) {
        println!("| `{} {words}` | {sample} | {:.1} |", contender.name, medians[0].seconds / sample.seconds);
    }
    Ok(())
}

/// Writes `count` different skills of three files and about 7 kB each.
fn generate(source: &Path, count: usize) -> Fallible<()> {
    for index in 0..count {
        let name = format!("skill-{index:05}");
        let lines = |count, what| {
            (0..count).map(|line| format!("{what} {line} of {name} says what to do next.\n")).collect::<String>()
        };
        let description =
            format!("Handles task {index}. {}", "Use when the user asks for this task by name. ".repeat(4));
        let head = format!("---\nname: {name}\ndescription: {}\n---\n\n", description.trim_end());
        for (path, text) in [
            ("SKILL.md", head + &lines(80, "Step")),
            ("references/notes.md", lines(50, "Note")),
            ("scripts/run.sh", lines(20, "# Line")),
        ] {
            let path = source.join("skills").join(&name).join(path);
            path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            fs_err::write(path, text)?;
        }
    }
    Ok(())
}
