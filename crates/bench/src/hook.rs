//! The prompt hook, a whole process for each prompt, with the models beside without them.

use std::path::PathBuf;

use serde_json::json;

use crate::figure::Figure;
use crate::route::routed;
use crate::stand::{BenchResult, Contender, median};
use crate::{ROUNDS, Setup, crowd};

const SKILLS: usize = 500;
const REQUEST_STEP: usize = 25;
const FOREIGN: &str = "¿por qué se entrena tan lento mi modelo en la tarjeta gráfica?";

pub(crate) fn measure(Setup { ours, tools, data, .. }: &Setup) -> BenchResult<Vec<Figure>> {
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
                return Ok(Figure::new(what, median(with)).beside("With no model", median(without)));
            }
        }
        BenchResult::Err(format!("there is no prompt {kind}").into())
    };
    let requests = crowd::requests(&data.join("routing"), REQUEST_STEP)?;
    Ok(vec![
        figure("that words settle", &requests, false)?,
        figure("that needs the English model", &requests, true)?,
        figure("in another language", &[FOREIGN.into()], true)?,
    ])
}
