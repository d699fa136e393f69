//! The router's commands that read a stream.

use std::io::{self, BufRead, Read};
use std::path::Path;

use skillhold_app::context::{Context, Settings, Unattended};
use skillhold_app::hook::{self, HookEvent};
use skillhold_app::router::{self, FindOptions, Router};
use skillhold_install::connection::Guard;
use skillhold_model::{Code, Result, json, limits};

use crate::terminal::Terminal;

/// Answers the lines of `file`, or those of standard input as they come.
pub(crate) fn batch(cx: &Context<'_>, file: Option<&Path>, find: &FindOptions, terminal: &Terminal) -> Result<()> {
    let text = file.map(|file| router::read_requests(cx, file, Code::Usage)).transpose()?;
    let records: Box<dyn Iterator<Item = (usize, io::Result<Vec<u8>>)>> = match &text {
        Some(text) => Box::new(json::records(text).into_iter().map(|(line, record)| (line, Ok(record.into())))),
        None => Box::new((1..).zip(io::stdin().lock().split(b'\n'))),
    };
    let mut router = Router::new(cx)?;
    router.refresh()?;
    for (line, record) in records {
        let record = record?;
        if json::is_record(&record) && !terminal.stream(&router.find_line(&record, line, find)) {
            break;
        }
    }
    Ok(())
}

/// A request on standard input, or a byte more than one may have.
pub(crate) fn piped() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::stdin().take(limits::REQUEST_BYTES.max + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Answers the event on standard input. `follows_event` is whether to work in the folder that it names.
pub(crate) fn hook(mut settings: Settings, host: &str, follows_event: bool) -> Result<Option<String>> {
    let event = HookEvent::read(io::stdin().lock());
    let host = host.parse()?;
    let event = match event {
        Ok(event) => event,
        Err(unreadable) => return unreadable.answer(host).map(Some),
    };
    if let Some(folder) = event.cwd.as_ref().filter(|folder| follows_event && folder.is_absolute() && folder.is_dir()) {
        settings.cwd.clone_from(folder);
    }
    // The flag is about the guard alone, and must answer no question.
    let guard = Guard::unless(std::mem::take(&mut settings.yes));
    hook::answer_event(&Context::new(settings, &Unattended), host, guard, &event)
}
