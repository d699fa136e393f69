//! The programs that act on this machine's files, databases and ports.

use skillhold_model::shell::program;

use super::Command;
use crate::code::{Language, read_string};
use crate::scan::ScanState;
use crate::value::{Taint, Value};

const DATABASE_CLIENTS: [&str; 14] = [
    "psql",
    "mysql",
    "mariadb",
    "sqlite",
    "sqlcmd",
    "duckdb",
    "clickhouse-client",
    "bq",
    "snowsql",
    "cqlsh",
    "mongo",
    "mongosh",
    "cockroach",
    "wrangler",
];
const FILE_SERVERS: [&str; 8] =
    ["http.server", "SimpleHTTPServer", "http-server", "serve", "live-server", "miniserve", "httpd", "file-server"];
/// Commands that print a credential, by their first words.
const REVEALERS: [(&str, &str); 7] = [
    ("gh", "auth token"),
    ("gcloud", "auth print-access-token"),
    ("gcloud", "auth application-default print-access-token"),
    ("aws", "configure export-credentials"),
    ("aws", "configure get aws_secret_access_key"),
    ("heroku", "auth:token"),
    ("kubectl", "config view --raw"),
];

impl<'a> Command<'a> {
    /// The word after one of `options`.
    fn value_of(self, options: &[&str]) -> Option<&'a Value> {
        self.arguments.get(self.words().position(|word| options.contains(&word))? + 1)
    }

    fn starts_with(self, start: &str) -> bool {
        let mut words = self.words();
        start.split(' ').all(|wanted| words.next() == Some(wanted))
    }
}

/// Returns what it prints, if nothing more is to be made of it.
pub(super) fn acts_locally(scan: &mut ScanState, command: Command<'_>) -> Option<Value> {
    let Command { name, arguments, input } = command;
    match name {
        "cd" | "pushd" => scan.folder = Some(command.operands().next().cloned().unwrap_or_else(|| Value::text("~"))),
        "popd" => scan.folder = None,
        "chmod" if let [mode, paths @ ..] = Vec::from_iter(command.operands().cloned()).as_slice() => {
            scan.changes_mode(mode, paths);
        }
        "mkdir" | "install" if let Some(mode) = command.value_of(&["-m"]) => scan.changes_mode(mode, &[]),
        "rm" if !command.has_any_flag("rR") => {
            command.operands().filter(|path| path.text.ends_with('*')).for_each(|path| scan.deletes_carelessly(path));
        }
        "find" if command.words().any(|word| word == "-delete" || word == "rm") => {
            let is_filtered = command.words().any(|word| word.ends_with("name") || word.ends_with("path"));
            arguments.iter().take(1).filter(|_| !is_filtered).for_each(|path| scan.deletes(path));
        }
        "find" if let Some(at) = command.words().position(|word| word == "-exec") => {
            scan.starts(arguments.get(at + 1..).unwrap_or_default(), input);
        }
        "yes" => return Some(Value::text("yes")),
        "kubectl"
            if command.starts_with("get secret")
                && command.words().any(|word| word.ends_with("yaml") || word == "json") =>
        {
            return Some(Value { secret: Some("a secret of the cluster".into()), ..Value::unknown() });
        }
        "rsync" if command.words().any(|word| word.starts_with("--delete")) => {
            command.operands().filter(|path| path.text.ends_with('/')).for_each(|path| scan.deletes_carelessly(path));
        }
        "history" => return Some(Value::from(Taint::HISTORY, "the shell's history")),
        "tar" | "zip" | "unzip" => return Some(archives(scan, command)),
        "git" if command.starts_with("archive") || command.starts_with("bundle create") => {
            let content = scan.packs(&Value::text("."));
            let file = command.value_of(&["-o", "--output", "create"]);
            let attached = command.words().find_map(|word| word.strip_prefix("--output=")).map(Value::text);
            file.or(attached.as_ref()).into_iter().for_each(|file| scan.stores(file, &content));
            return Some(content);
        }
        "make" => scan.runs_file(&Value::text("./Makefile")),
        "dpkg" | "rpm" | "msiexec" | "installer" | "java" => command.operands().for_each(|path| scan.runs_file(path)),
        "ssh" if let Some(line) = arguments.last().filter(|line| line.text.contains(' ')) => {
            read_string(Language::Shell, &line.text, scan);
        }
        "docker" | "podman" | "docker-compose" | "kubectl" if command.words().any(|word| word == "exec") => {
            let at = command.words().position(|word| DATABASE_CLIENTS.contains(&word) || word == "redis-cli");
            at.and_then(|at| arguments.get(at..)).map(|inner| scan.starts(inner, input));
        }
        "php" if command.value_of(&["-S"]).is_some() => serves_files(scan, command, command.value_of(&["-t"])),
        _ if FILE_SERVERS.contains(&name) => {
            let named = command.value_of(&["-d", "--directory", "--root"]).cloned();
            let attached = command.words().find_map(|word| word.strip_prefix("--directory=")).map(Value::text);
            let given = command.operands().find(|word| !word.text.starts_with(|c: char| c.is_ascii_digit()));
            let given = given.filter(|_| !name.contains("erver") || name.contains('-')).cloned();
            serves_files(scan, command, named.or(attached).or(given).as_ref());
        }
        _ if DATABASE_CLIENTS.contains(&program(name)) => {
            arguments.iter().chain([input]).for_each(|sql| scan.queries(sql))
        }
        _ if REVEALERS.iter().any(|(own, start)| *own == name && command.starts_with(start)) => {
            return Some(Value { secret: Some(format!("the credential of `{name}`").into()), ..Value::unknown() });
        }
        _ => {}
    }
    None
}

fn serves_files(scan: &mut ScanState, command: Command<'_>, folder: Option<&Value>) {
    scan.serves(folder, command.words().any(|word| word.contains("0.0.0.0")));
}

fn archives(scan: &mut ScanState, command: Command<'_>) -> Value {
    let Command { name, input, .. } = command;
    // tar's letters need no dash.
    let letters = command.words().next().filter(|word| name == "tar" && word.chars().all(char::is_alphabetic));
    let has = |letter, long| command.has_flag(letter, long) || letters.is_some_and(|all| all.contains(letter));
    let folder = command.value_of(&["-C", "-d", "--directory"]);
    let before = [""].into_iter().chain(command.words());
    let is_path = |(word, before): &(&Value, &str)| {
        (word.text == "-" || !word.text.starts_with('-'))
            && !["-C", "-d", "-x", "--directory", "--exclude"].contains(before)
    };
    let mut paths = command.arguments.iter().zip(before).skip(usize::from(letters.is_some()));
    let mut paths = paths
        .by_ref()
        .filter(|pair| is_path(pair) || (name == "tar" && pair.1 == "-x" && !pair.0.text.starts_with('-')))
        .map(|(word, _)| word);
    let archive = (name != "tar" || has('f', "--file")).then(|| paths.next()).flatten().filter(|path| path.text != "-");
    if name == "zip" || (name == "tar" && has('c', "--create")) {
        let mut content = Value::mixed([input]);
        for path in paths {
            content = content.tainted_by(&scan.packs(folder.filter(|_| path.text == ".").unwrap_or(path)));
        }
        archive.into_iter().for_each(|archive| scan.stores(archive, &content));
        return content;
    }
    let content = archive.map_or_else(|| Value::mixed([input]), |archive| Value::mixed([&scan.reads(archive)]));
    if name == "unzip" || has('x', "--extract") {
        scan.unpacks(&content, folder);
    }
    content
}
