//! What takes a whole process each time: the hooks, and `find`, with the models beside without them.

use std::path::PathBuf;

use serde_json::json;

use crate::figure::Figure;
use crate::route::routed;
use crate::stand::{BenchResult, Contender, Stand, median, timed};
use crate::talk::expect_searched;
use crate::{ROUNDS, Setup, crowd};

const SKILLS: usize = 500;
const QUICK_ROUNDS: usize = 201;
const REQUEST_STEP: usize = 25;
const FOREIGN: &str = "¿por qué se entrena tan lento mi modelo en la tarjeta gráfica?";

pub(crate) fn measure(setup @ Setup { ours, tools, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let source = tempfile::tempdir()?;
    let stand = || routed(ours, &data.join("routing"), source.path(), SKILLS).map(|(stand, _)| stand);
    let (bare, full) = (stand()?, stand()?);
    full.fetch_models(ours, tools)?;
    full.run(ours, "index")?;
    let script = PathBuf::from(r#"SKILLHOLD_LOG=$1 exec "$0" hook opencode < prompt.json"#);
    let hook = Contender::new("the hook", [&["/bin/sh".into(), "-c".into(), script], ours.program()].concat());
    let ask = |prompt: &str| {
        let event = json!({ "prompt": prompt }).to_string();
        [&bare, &full].iter().try_for_each(|stand| fs_err::write(stand.path("project/prompt.json"), &event))
    };
    // It times the first of `prompts` for which the hook's log shows that it waits for a model, or that it does not.
    let figure = |kind, prompts: &[String], waits| {
        for prompt in prompts {
            ask(prompt)?;
            let (_, logged) = full.time(&full.command(&hook, "debug"))?;
            if String::from_utf8_lossy(&logged.stderr).contains("read the embedding model") == waits {
                let round = |_| Ok((full.run(&hook, "off")?, bare.run(&hook, "off")?));
                let (with, without) = (0..ROUNDS).map(round).collect::<BenchResult<(Vec<_>, Vec<_>)>>()?;
                let what = format!("A cold hook among {SKILLS} skills, for a prompt {kind}");
                return Ok(Figure::new(what, median(with)).beside("With no model", median(without)).at_most(3.0));
            }
        }
        BenchResult::Err(format!("there is no prompt {kind}").into())
    };
    let requests = crowd::requests(&data.join("routing"), REQUEST_STEP)?;
    let mut figures = vec![
        find(ours, &full, &requests)?,
        figure("that words settle", &requests, false)?,
        figure("that needs the English model", &requests, true)?,
        figure("in another language", &[FOREIGN.into()], true)?,
    ];
    figures.extend(before_a_tool(setup)?);
    Ok(figures)
}

fn find(ours: &Contender, stand: &Stand, requests: &[String]) -> BenchResult<Figure> {
    let time = |words, request: &String, mode| {
        let mut command = stand.command(ours, words);
        command.arg(request);
        let (sample, answer) = timed(command)?;
        expect_searched(&answer.parse()?, SKILLS, mode).map(|()| sample)
    };
    let round = |request| {
        Ok((time("find --json --", request, "hybrid")?, time("find --json --lexical --", request, "lexical")?))
    };
    let (with, without) = requests.iter().map(round).collect::<BenchResult<(Vec<_>, Vec<_>)>>()?;
    let what = format!("A cold `find` among {SKILLS} skills, with the model");
    Ok(Figure::new(what, median(with)).beside("By words", median(without)).at_most(3.0))
}

/// The calls that an agent makes all day, in a project that has anthropics/skills.
fn before_a_tool(Setup { ours, corpus, .. }: &Setup) -> BenchResult<Vec<Figure>> {
    let stand = Stand::new(corpus)?;
    stand.run(ours, "add SOURCE -a claude-code -y")?;
    let file = stand.path("project/src/main.rs");
    let calls = [
        ("a shell command", "Bash", json!({ "command": "cargo test --workspace 2>&1 | tail -n 20 && git status" })),
        ("an edit", "Edit", json!({ "file_path": file, "old_string": "a", "new_string": "b" })),
    ];
    let figure = |(what, tool, input)| {
        let event = json!({ "tool_name": tool, "tool_input": input, "cwd": stand.path("project") });
        fs_err::write(stand.path("event"), event.to_string())?;
        let round = |_| {
            let mut hook = stand.command(ours, "hook claude");
            hook.stdin(fs_err::File::open(stand.path("event"))?.into_file());
            Ok((timed(hook)?.0, timed(stand.command(ours, "--version"))?.0))
        };
        let (hooks, starts) = (0..QUICK_ROUNDS).map(round).collect::<BenchResult<(Vec<_>, Vec<_>)>>()?;
        Ok(Figure::new(format!("The hook before {what}"), median(hooks))
            .beside("`--version`", median(starts))
            .at_most(2.0))
    };
    calls.into_iter().map(figure).collect()
}
