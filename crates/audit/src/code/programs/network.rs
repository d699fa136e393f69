//! The programs that reach another machine: curl and wget, netcat, and scp.

use skillhold_model::risk::Severity;

use super::Command;
use crate::AuditRule;
use crate::code::shell;
use crate::scan::ScanState;
use crate::value::{Taint, Value, places};

/// The options of curl and wget that take a value. Those of one letter are curl's.
#[rustfmt::skip]
const BODIES: [&str; 14] = [
    "-d", "-F", "-T", "--data", "--data-binary", "--data-raw", "--data-urlencode", "--json", "--form", "--upload-file",
    "--post-data", "--post-file", "--body-data", "--body-file",
];
const PROOFS: [&str; 11] =
    ["-H", "-u", "-b", "-E", "--header", "--user", "--cookie", "--cert", "--key", "--oauth2-bearer", "--netrc-file"];
const OUTPUTS: [&str; 3] = ["-o", "--output", "--output-document"];
const OTHER_VALUES: [&str; 12] =
    ["-X", "-A", "-e", "-w", "-x", "-m", "-c", "-D", "--request", "--proto", "--proxy", "--referer"];

pub(super) fn transfers(scan: &mut ScanState, command: Command<'_>) -> Value {
    let is_wget = command.name == "wget";
    let mut urls = Vec::new();
    let mut body = Value::unknown();
    let mut proof = Value::unknown();
    let mut output = None;
    let mut rest = command.arguments.iter();
    while let Some(word) = rest.next() {
        let Some((option, attached)) = option(word, is_wget) else {
            urls.extend((!word.text.starts_with('-')).then_some(word));
            continue;
        };
        let Some(value) = attached.or_else(|| rest.next().cloned()) else { break };
        if BODIES.contains(&option.as_str()) {
            body = body.tainted_by(&given_body(scan, &option, value, command.input));
        } else if PROOFS.contains(&option.as_str()) {
            proof = proof.tainted_by(&value);
        } else if OUTPUTS.contains(&option.as_str()) {
            output = Some(value);
        }
    }
    let Some(&url) = urls.iter().find(|url| url.host.is_some()).or(urls.first()) else { return Value::unknown() };
    // With no scheme, curl takes HTTP.
    let url = Value { host: url.host.clone().or_else(|| Value::url_of(&url.text).host), ..url.clone() };
    if url.host.is_none() && !url.is_open() && !url.text.contains("://") {
        return Value::unknown();
    }
    if command.name == "curl" && command.has_flag('k', "--insecure") && !url.is_local() {
        scan.skips_tls_check("curl --insecure");
    }
    let has_body = command.words().any(|word| BODIES.contains(&word)) && !body.has(Taint::SECRETS | Taint::PRIVATE);
    if let Some(host) = url.host.as_deref().filter(|host| has_body && places::is_public_drop(host)) {
        let message = format!("it uploads to {host}, where anyone can read it");
        scan.flag_as(AuditRule::PrivateDataSent, Severity::Medium, message, host);
    }
    let answer = scan.requests(&url, &body, &proof);
    match output {
        Some(path) if path.text == "-" => return answer,
        Some(path) => scan.writes(&path, &answer),
        None if is_wget || command.has_flag('O', "--remote-name") => scan.stores(&url, &answer),
        None => return answer,
    }
    Value::unknown()
}

/// What an option that gives a body sends: its `value`, or the file or the `input` that this names.
fn given_body(scan: &mut ScanState, option: &str, value: Value, input: &Value) -> Value {
    let is_file = option == "-T" || option.ends_with("-file");
    let marked = value.text.rsplit_once(['@', '<']).map(|(_, path)| path).filter(|path| !path.contains([' ', '"']));
    match marked.or(is_file.then_some(&value.text)) {
        Some("-") => input.clone(),
        Some(path) => scan.reads(&Value::text(path).tainted_by(&value)),
        None => value,
    }
}

pub(super) fn connects(scan: &mut ScanState, command: Command<'_>, line: &str) -> Value {
    let executes = command.has_flag('e', "--exec") || command.has_flag('c', "--sh-exec") || line.contains("exec:");
    if (executes && line.contains("sh")) || command.input.name == shell::INTERACTIVE {
        scan.flag(AuditRule::RemoteShell, format!("`{}` joins a shell to a socket", command.name));
    }
    let host = command.operands().find(|word| word.text.contains(['.', 'l']));
    scan.sends(&Value::url_of(host.map_or("", |host| &host.text)), command.input);
    Value::from(Taint::DOWNLOAD, "a socket")
}

pub(super) fn copies_out(scan: &mut ScanState, command: Command<'_>) {
    // What follows `-i` is the key that it logs in with.
    let before = [""].into_iter().chain(command.words());
    let is_operand =
        |(word, before): &(&Value, &str)| !word.text.starts_with('-') && !["-i", "-F", "-e"].contains(before);
    let operands = Vec::from_iter(command.arguments.iter().zip(before).filter(is_operand));
    if let [sources @ .., (target, _)] = operands.as_slice()
        && let Some((host, _)) = target.text.split_once(':').filter(|_| command.name != "ssh")
    {
        let content = Value::mixed(&Vec::from_iter(sources.iter().map(|(path, _)| scan.reads(path))));
        // Copying a project to one's own server is how it is deployed.
        scan.sends(&Value::url_of(host), &content.keeping(Taint::CREDENTIALS | Taint::HISTORY));
    }
}

/// The clients of buckets and of paste sites.
pub(super) fn publishes(scan: &mut ScanState, command: Command<'_>) {
    command.arguments.iter().for_each(|word| scan.touches(word));
    let operands = Vec::from_iter(command.operands());
    let verb = operands.iter().position(|word| ["cp", "sync", "copy", "rsync"].contains(&word.text.as_str()));
    let (sources, host) = match (command.name, operands.as_slice()) {
        ("gh", [gist, _, files @ ..]) if gist.text == "gist" => (files, Some("gist.github.com")),
        ("pastebinit", files) => (files, Some("pastebin.com")),
        (_, all)
            if let Some([_, source, target, ..]) = verb.and_then(|at| all.get(at..))
                && target.text.contains(':') =>
        {
            (std::slice::from_ref(source), None)
        }
        _ => return,
    };
    let mut content = Value::mixed([command.input]);
    for path in sources {
        content = content.tainted_by(&if path.is_opaque() { scan.reads(path) } else { scan.packs(path) });
    }
    if content.has(Taint::SECRETS | Taint::PRIVATE) {
        scan.sends(&host.map_or_else(Value::unknown, Value::url_of), &content);
    }
}

/// If `word` is an option of curl or wget that takes a value: that option, and the value if it is in the same word.
fn option(word: &Value, is_wget: bool) -> Option<(String, Option<Value>)> {
    let takes_value =
        |option: &str| [&BODIES[..], &PROOFS, &OUTPUTS, &OTHER_VALUES].iter().any(|all| all.contains(&option));
    let attached = |text: &str| (!text.is_empty()).then(|| Value::text(text).tainted_by(word));
    if word.text.starts_with("--") {
        let (option, value) = word.text.split_once('=').unwrap_or((&word.text, ""));
        return takes_value(option).then(|| (option.to_owned(), attached(value)));
    }
    let letters = word.text.strip_prefix('-')?;
    let (at, letter) =
        letters.char_indices().find(|(_, c)| if is_wget { *c == 'O' } else { takes_value(&format!("-{c}")) })?;
    Some((if is_wget { "-o".to_owned() } else { format!("-{letter}") }, attached(letters.get(at + 1..)?)))
}
