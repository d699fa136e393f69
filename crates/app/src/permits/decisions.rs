//! `permit log`: filters, exports and checks the decision log.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skillhold_model::text::count;
use skillhold_model::{Code, Error, Result, SkillName, err, limits};
use skillhold_permit::PermissionKind;
use skillhold_permit::log::{DecisionEntry, HashChain, LoggedOutcome};

use crate::context::Context;

#[derive(Debug, Default)]
pub struct DecisionFilter {
    pub skill: Option<SkillName>,
    /// With none, any.
    pub capabilities: Vec<PermissionKind>,
    pub outcome: Option<LoggedOutcome>,
    pub since: Option<Timestamp>,
}

/// One line of an export.
#[derive(Debug, Serialize, Deserialize)]
pub struct LoggedDecision {
    pub seq: u64,
    pub hash: String,
    /// Exactly the text that was hashed.
    entry: Box<RawValue>,
}

impl LoggedDecision {
    pub fn entry(&self) -> Option<DecisionEntry> {
        serde_json::from_str(self.entry.get()).ok()
    }
}

impl DecisionFilter {
    fn passes(&self, entry: &DecisionEntry) -> bool {
        (self.skill.is_none() || self.skill == entry.skill)
            && (self.capabilities.is_empty() || self.capabilities.iter().any(|one| one.id() == entry.capability))
            && self.outcome.is_none_or(|outcome| outcome == entry.decision)
            && self.since.is_none_or(|since| since <= entry.at)
    }
}

/// Shows `visit` each entry that passes `filter`, oldest first. Returns whether the whole log is sound.
pub fn read_log(
    cx: &Context<'_>,
    filter: &DecisionFilter,
    mut visit: impl FnMut(LoggedDecision),
) -> Result<Result<HashChain>> {
    let mut chain = HashChain::default();
    let mut sound = Ok(());
    let last = cx.settled_ledger()?.decisions(|seq, hash, text| {
        if sound.is_ok() {
            sound = chain.push(seq, hash, text);
        }
        if let Ok(entry) = RawValue::from_string(text.to_owned()) {
            let logged = LoggedDecision { seq, hash: hash.to_owned(), entry };
            if logged.entry().is_some_and(|entry| filter.passes(&entry)) {
                visit(logged);
            }
        }
    })?;
    Ok(sound.and_then(|()| chain.ends_before(last + 1)).map(|()| chain))
}

/// Checks the log. With `export`, also that the log still starts with every entry of that file.
pub fn check_log(cx: &Context<'_>, export: Option<&Path>) -> Result<HashChain> {
    let earlier = export.map(|path| exported_chain(cx, path)).transpose()?;
    let mut is_held = false;
    let is_head = |one: &LoggedDecision| earlier.as_ref().is_some_and(|earlier| one.hash == earlier.head);
    let chain = read_log(cx, &DecisionFilter::default(), |one| is_held |= is_head(&one))??;
    let Some(HashChain { entries, .. }) = earlier.filter(|_| !is_held) else { return Ok(chain) };
    let decisions = count(entries as usize, "decision");
    let message = format!("the export is sound, and the log here does not start with its {decisions}");
    Err(Error::new(Code::BrokenChain, message).hint("the log was rewritten, or the export is another machine's"))
}

fn exported_chain(cx: &Context<'_>, path: &Path) -> Result<HashChain> {
    let file = fs_err::File::open(cx.settings.cwd.join(path));
    let file = file.map_err(|cause| Error::from(cause).recode(Code::NotFound))?;
    let mut chain = HashChain::default();
    let mut reader = BufReader::new(file);
    for number in 1.. {
        let place = |error: Error| error.in_file(path.display()).at_line(number);
        let mut line = Vec::new();
        if reader.by_ref().take(limits::MESSAGE_BYTES.max + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        limits::MESSAGE_BYTES.check(line.len(), "this line").map_err(place)?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !line.is_empty() {
            let unread = |cause| place(err!(Usage, "this is no line of an export: {cause}"));
            let LoggedDecision { seq, hash, entry } = serde_json::from_slice(line).map_err(unread)?;
            let filtered = "an export that was filtered cannot be checked";
            chain.push(seq, &hash, entry.get()).map_err(|error| place(error.hint(filtered)))?;
        }
    }
    if chain.entries == 0 {
        return Err(err!(Usage, "the export has no entry to check the log by").in_file(path.display()));
    }
    Ok(chain)
}
