//! Installing, verifying and looking, beside `gh skill`, npm `skills`, qntx/skill and apm.

use std::path::Path;

use crate::figure::{Amount, Figure};
use crate::stand::{BenchResult, Contender, Sample, Stand, count_skills, median};
use crate::{ROUNDS, Setup};

const SLOW_ROUNDS: usize = 3;
const ADD: &str = "add SOURCE -a claude-code codex -y";

pub(crate) fn measure(setup @ Setup { ours, npm, tools, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let what = "Audit and install anthropics/skills for two hosts";
    let [own, gh, skills, qntx] = beside_peers(setup, |_| Ok(()))?;
    let mut figures = vec![
        Figure::new(what, own).against("`gh skill`", gh).at_least(2.5).headline(),
        Figure::new(what, own).against("`skills`", skills).at_least(7.0).headline(),
        Figure::new(what, own).against("qntx/skill", qntx).at_least(1.0).headline(),
        Figure::new(what, own).against("apm", apm(setup)?).at_least(1.0),
        second_project(setup)?,
    ];
    let without = Sample { seconds: own.seconds - crate::references::time_added(&setup.corpus)?.as_secs_f64(), ..own };
    figures.push(Figure::new(what, own).beside("Without reading references", without).at_most(1.1));
    figures.extend(verify(ours, &tools.join("hosts/bin"))?);
    let sources = tempfile::tempdir()?;
    let thousand = sources.path().join("1000");
    let ten_thousand = sources.path().join("10000");
    generate(&thousand, 1000)?;
    generate(&ten_thousand, 10_000)?;
    figures.extend(look(ours, npm, &thousand)?);
    figures.extend(scale(ours, &thousand, &ten_thousand)?);
    Ok(figures)
}

/// Installs `corpus` for two hosts, each time into a new project with a new home, which `prepare` may furnish.
/// Returns the times of Skillhold, `gh skill`, `skills` and qntx/skill.
pub(crate) fn beside_peers(
    Setup { ours, npm, qntx, tools, corpus, .. }: &Setup,
    prepare: impl Fn(&Stand) -> BenchResult<()>,
) -> BenchResult<[Sample; 4]> {
    let gh = &Contender::new("gh skill", [tools.join("bin/gh")]);
    let gh_install = |host| format!("skill install SOURCE --from-local --all --agent {host}");
    let entries = [
        (ours, vec![ADD.to_owned()]),
        (gh, vec![gh_install("claude-code"), gh_install("codex")]),
        (npm, vec![ADD.to_owned()]),
        (qntx, vec![ADD.to_owned()]),
    ];
    let mut samples = [const { Vec::new() }; 4];
    // Round by round, so that a slow spell of the machine falls on all alike.
    for _ in 0..ROUNDS {
        for ((contender, commands), samples) in entries.iter().zip(&mut samples) {
            let stand = Stand::new(corpus)?;
            prepare(&stand)?;
            let runs = commands.iter().map(|words| stand.run(contender, words)).collect::<BenchResult<Vec<_>>>()?;
            stand.expect_installed(count_skills(&corpus.join("skills"))?)?;
            samples.push(runs.into_iter().fold(Sample::default(), Sample::then));
        }
    }
    Ok(samples.map(median))
}

/// The same install in a home that has done it before, beside a copy of the same files that is as durable.
fn second_project(Setup { ours, corpus, .. }: &Setup) -> BenchResult<Figure> {
    let script = r#"cp -r "$0/skills" "$1" && exec sync --file-system "$1""#;
    let copy = Contender::new("cp", ["sh", "-c", script].map(Into::into));
    let stand = Stand::new(corpus)?;
    stand.run(ours, ADD)?;
    let round = |round| {
        stand.start_another_project(round)?;
        let own = stand.run(ours, ADD)?;
        stand.expect_installed(count_skills(&corpus.join("skills"))?)?;
        Ok((own, stand.run(&copy, "SOURCE copy")?))
    };
    let (own, copies) = (0..ROUNDS).map(round).collect::<BenchResult<(Vec<_>, Vec<_>)>>()?;
    Ok(Figure::new("The same in a second project", median(own)).beside("`cp` and `sync`", median(copies)).at_most(2.0))
}

/// It takes each skill's folder as a package.
fn apm(Setup { tools, corpus, .. }: &Setup) -> BenchResult<Sample> {
    let apm = Contender::new("apm", [tools.join("apm/bin/apm")]);
    let folders = fs_err::read_dir(corpus.join("skills"))?.flatten().map(|entry| entry.path().display().to_string());
    let words = format!("install {} -t claude,codex", Vec::from_iter(folders).join(" "));
    let round = |_| {
        let stand = Stand::new(corpus)?;
        let sample = stand.run(&apm, &words)?;
        stand.expect_installed(count_skills(&corpus.join("skills"))?).map(|()| sample)
    };
    Ok(median((0..SLOW_ROUNDS).map(round).collect::<BenchResult<_>>()?))
}

/// Verifies 20 skills in two hosts, beside the least that any check by those hosts could cost.
fn verify(ours: &Contender, hosts: &Path) -> BenchResult<[Figure; 2]> {
    const SKILLS: usize = 20;
    let source = tempfile::tempdir()?;
    generate(source.path(), SKILLS)?;
    let stand = Stand::new(source.path())?.with_programs(hosts)?;
    stand.run(ours, ADD)?;
    stand.expect_installed(SKILLS)?;
    let claude = Contender::new("claude", [hosts.join("claude")]);
    let codex = Contender::new("codex", [hosts.join("codex")]);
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
    let [starts, one, all] = samples.map(median);
    Ok([
        Figure::new("`verify` 20 skills in Claude Code and Codex", all)
            .beside("A start of each", starts)
            .under(Amount::Seconds(15.0)),
        Figure::new("`verify` one of them", one),
    ])
}

fn scale(ours: &Contender, thousand: &Path, ten_thousand: &Path) -> BenchResult<[Figure; 3]> {
    let mut samples = [const { Vec::new() }; 2];
    // Deleted only at the end: a file system is slow for a while after so many deletions.
    let mut stands = Vec::new();
    for _ in 0..SLOW_ROUNDS {
        for (source, samples) in [thousand, ten_thousand].into_iter().zip(&mut samples) {
            let stand = Stand::new(source)?;
            samples.push(stand.run(ours, ADD)?);
            stand.expect_installed(count_skills(&source.join("skills"))?)?;
            stands.push(stand);
        }
    }
    let [small, large] = samples.map(median);
    Ok([
        Figure::new("Install 10,000 skills", large).beside("1,000", small).in_line(),
        Figure::new("Memory to install 1,000", Amount::memory(small.peak_kib)).under(Amount::Mebibytes(100.0)),
        Figure::new("Memory to install 10,000", Amount::memory(large.peak_kib))
            .beside("1,000", Amount::memory(small.peak_kib))
            .in_line(),
    ])
}

/// The commands that find nothing to do, each tool in a project that it set up itself.
fn look(ours: &Contender, npm: &Contender, thousand: &Path) -> BenchResult<[Figure; 3]> {
    let our_stand = Stand::new(thousand)?;
    let their_stand = Stand::new(thousand)?;
    for (contender, stand) in [(ours, &our_stand), (npm, &their_stand)] {
        stand.run(contender, ADD)?;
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
    let [theirs, list, status, sync] = samples.map(median);
    let figure = |what, ours| Figure::new(what, ours).against("`skills list`", theirs).at_least(10.0);
    Ok([
        figure("`list` 1,000 skills", list),
        figure("`status` of 1,000 skills, with every byte hashed", status).headline(),
        figure("`sync` 1,000 skills with nothing to do", sync),
    ])
}

/// Writes `count` different skills of three files and about 7 kB each.
fn generate(source: &Path, count: usize) -> BenchResult<()> {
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
