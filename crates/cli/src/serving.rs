//! `ui`, `serve` and `token`.

use std::io;
use std::process::{Command, Stdio};

use serde_json::json;
use skillhold_app::context::{Context, Environment, Settings, Ui};
use skillhold_app::team;
use skillhold_model::Result;
use skillhold_serve::serve_http;

use crate::args::{ServeArgs, TokenCommand, UiArgs};
use crate::print::serving;
use crate::terminal::Terminal;

pub(crate) fn ui(settings: Settings, args: &UiArgs, terminal: &Terminal) -> Result<()> {
    let browser = browser(&settings.environment).filter(|_| !args.no_open && terminal.is_interactive());
    serve_http(settings, terminal, &args.listen(), &|links| {
        terminal.answer(&json!({ "url": links.url }), |page| page.verbatim(&format!("{}\n", links.url)));
        terminal.aside(|page| serving::dashboard(page, terminal.is_interactive()));
        if let Some((program, link)) = browser.clone().zip(links.once.clone()) {
            // The link has been printed, so a browser that does not start needs no word.
            let mut browser = Command::new(program);
            browser.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            std::thread::spawn(move || browser.status());
        }
    })
}

fn browser(environment: &Environment) -> Option<String> {
    environment.text("BROWSER").or(skillhold_os::programs::browser(&environment.0)).map(str::to_owned)
}

pub(crate) fn serve(settings: Settings, args: &ServeArgs, terminal: &Terminal) -> Result<()> {
    let Some(listen) = args.listen() else {
        return skillhold_serve::serve(settings, terminal, io::stdin(), io::stdout());
    };
    serve_http(settings, terminal, &listen, &|links| {
        let answer = json!({ "url": links.url, "skills": links.skills });
        terminal.answer(&answer, |page| page.verbatim(&format!("{}\n", links.url)));
        terminal.aside(|page| serving::serving(page, links));
    })
}

pub(crate) fn token(cx: &Context<'_>, command: &TokenCommand, terminal: &Terminal) -> Result<()> {
    match command {
        TokenCommand::Add { name, role, time, replace } => {
            let issued = team::add_token(cx, name, (*role).into(), *time, *replace)?;
            terminal.answer(&issued, |page| page.verbatim(&format!("{}\n", issued.token)));
            terminal.aside(|page| serving::issued(page, &issued.holder));
        }
        TokenCommand::List => {
            let tokens = team::list_tokens(cx)?;
            terminal.answer(&json!({ "tokens": tokens }), |page| serving::tokens(page, &tokens));
        }
        TokenCommand::Revoke { names } => {
            let tokens = team::revoke_tokens(cx, names)?;
            terminal.answer(&json!({ "revoked": tokens }), |page| serving::revoked(page, &tokens));
        }
    }
    Ok(())
}
