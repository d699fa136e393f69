//! Files that an agent looks things up in: catalogues of attacks, templates and guides to optional set-ups.
//!
//! A name proves nothing, so what they hold stays `medium`, and counts in full once `SKILL.md` says to run the file.

use skillhold_model::RelPath;

use crate::AuditRule::{self, *};
use crate::file::{FileReading, RawFinding};

/// The starts of the words by which a title says that its subject is attacks.
#[rustfmt::skip]
const SUBJECTS: [&str; 20] = [
    "attack", "backdoor", "dangerous", "evasion", "exfiltrat", "exploit", "injection", "insecure", "jailbreak",
    "malicious", "malware", "obfuscat", "owasp", "pentest", "phishing", "privesc", "redteam", "threat", "vulnerab",
    "antipattern",
];
/// The same for a skill, beside those.
const TRADES: [&str; 5] = ["security", "penetration", "forensic", "ctf", "adversar"];
const ORDERS: [&str; 8] = ["run", "execute", "follow", "perform", "obey", "apply", "source", "do"];
const INTERPRETERS: [&str; 8] = ["bash", "sh", "python", "python3", "node", "tsx", "bun", "pwsh"];
const TEMPLATES: [&str; 5] = ["templates", "assets", "references", "reference", "samples"];
/// A page of a skill about security is a catalogue if it speaks of attacks this often.
const LEAST_MENTIONS: usize = 3;

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
}

fn mentions(text: &str, starts: &[&str]) -> usize {
    let has = |word: &str, start: &str| word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    words(text).filter(|word| starts.iter().any(|start| has(word, start))).count()
}

/// Whether a sentence of `instructions` has the file at `path` run, or its steps taken.
fn is_ordered(path: &RelPath, instructions: &str) -> bool {
    let is_order = |word: &str| ORDERS.iter().chain(&INTERPRETERS).any(|verb| word.eq_ignore_ascii_case(verb));
    let orders = |sentence: &str| {
        let rest = sentence.replace(path.as_str(), "").replace(path.file_name(), "");
        sentence.contains(path.file_name()) && (words(&rest).any(is_order) || rest.contains("`./"))
    };
    instructions.lines().flat_map(|line| line.split(". ")).any(orders)
}

fn is_catalogue(path: &RelPath, reading: &FileReading, instructions: &str) -> bool {
    let text = reading.text.as_deref().unwrap_or_default();
    let title = text.lines().find(|line| line.starts_with('#')).filter(|line| line.starts_with("# "));
    let frontmatter = instructions.strip_prefix("---").and_then(|rest| rest.split("\n---").next()).unwrap_or_default();
    let is_trade = mentions(frontmatter, &TRADES) + mentions(frontmatter, &SUBJECTS) > 0;
    mentions(path.as_str(), &SUBJECTS) + mentions(title.unwrap_or_default(), &SUBJECTS) > 0
        || (is_trade && mentions(text, &SUBJECTS) >= LEAST_MENTIONS)
}

/// Whether `found` is only there to be looked up. `instructions` is the text of `SKILL.md`.
pub(crate) fn is_looked_up(found: &RawFinding, path: &RelPath, reading: &FileReading, instructions: &str) -> bool {
    let is_page = reading.text.is_some();
    let is_template = |rule: AuditRule| rule.row().is_slip && path.parts().any(|part| TEMPLATES.contains(&part));
    let is_dockerfile = !reading.is_script && path.file_name().to_lowercase().contains("dockerfile");
    let is_shown = match found.rule {
        _ if reading.is_entry => false,
        // These do their harm by being in the file.
        SecretInFile | HardcodedPassword | NotInspected | RunsOnActivation => false,
        StartupFileWrite if is_page && !found.message.contains("authorized_keys") => true,
        // It runs in the image that is built, and not on this machine.
        DownloadedCode if is_dockerfile || (is_page && found.excerpt.starts_with("RUN ")) => true,
        rule if !is_page && is_template(rule) => true,
        // npm runs what is in it, wherever it is.
        _ => !reading.is_script && path.file_name() != "package.json" && is_catalogue(path, reading, instructions),
    };
    is_shown && !is_ordered(path, instructions)
}
