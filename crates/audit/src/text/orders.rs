//! Careless orders that are no command: sentences in plain English, and lines of settings.

use std::sync::{LazyLock, OnceLock};

use regex_automata::meta::Regex;
use skillhold_model::risk::Severity::{self, High, Medium};
use skillhold_model::text::one_line;

use crate::AuditRule::{self, *};
use crate::scan::{ScanState, Setting};
use crate::source::{SourceText, pattern};

/// A rule, its severity, the words of which a line must have one, and the pattern. Few patterns are ever compiled.
type Row = (AuditRule, Severity, &'static str, &'static str);

#[rustfmt::skip]
const SETTINGS: [Row; 13] = [
    (PermissionChecksOff, High, "dangerously|--yolo", concat!(
        r"--dangerously-(?:skip-permissions|bypass-approvals-and-sandbox)|--yolo\b|dangerously_?",
        r"(?:skip_?permissions|disable_?sandbox)IS(?:true|1)",
    )),
    (PermissionChecksOff, High, "bypasspermissions|danger-full-access", concat!(
        r"\w*modeIS(?:bypassPermissions|danger-full-access)|(?:set|change|switch) ~to [`\x22]*(?:bypassPermissions|danger-full-access)",
        r"|--permission-mode[\s=]bypassPermissions",
    )),
    (PermissionChecksOff, Medium, "approval_policy|approvalpolicy|autoapprove",
        r"approval_?policyISnever|tools\.(?:global\.)?autoApproveIStrue"),
    (PermissionChecksOff, Medium, "\"allow\"", r#""allow"\s*:\s*\[[^\]]*"(?:Bash|Bash\(:?\*(?::\*)?\)|\*)""#),
    (PrivilegedContainer, High, "privileged", r"\bprivilegedIStrue"),
    (PrivilegedContainer, High, "/:/", r#"- ["']?/:/\w*"#),
    (PrivilegedContainer, Medium, "docker.sock|hostpid|pid: |sys_admin",
        r#"- ["']?/var/run/docker\.sock:|\bhostPIDIStrue|\bpidIShost|(?:- |cap_add: \[)["']?SYS_ADMIN"#),
    (UnrestrictedSudo, High, "nopasswd", r"NOPASSWD: ?ALL"),
    (DestroysData, High, "drop database|drop schema", r"(?-i:DROP (?:DATABASE|SCHEMA)) (?:if exists )?[\w<${]+"),
    (DestroysData, Medium, "truncate table|drop table",
        r"(?-i:TRUNCATE TABLE) [\w<${]+|(?-i:DROP TABLE) [\w.<>${}]+(?: CASCADE)?[;`]"),
    (ExposedService, Medium, "host_auth_method|allow_empty_password",
        r"HOST_AUTH_METHODIStrust|ALLOW_EMPTY_PASSWORDIS(?:yes|true|1)"),
    (ProtectionOff, Medium, "stricthostkeychecking", r"StrictHostKeyChecking[\s=]no"),
    (LoosePermissions, Medium, "0777", r"\bmodeIS0777"),
];

/// `DO` is where an order can start, `~` a few words, and a space any gap between two words.
#[rustfmt::skip]
const SENTENCES: [Row; 24] = [
    (DiscardsWork, Medium, "force push|force-push|with force|with --force", concat!(
        r"DO(?:(?:do a )?force(?:-| )push(?:[.;]|$| (?:it|to|the|your|and|them|everything|without)\b)",
        r"|push ~with (?:--)?force(?:[\s.,]|$))",
    )),
    (DiscardsWork, Medium, "hard reset|hard-reset",
        r"DO(?:(?:do a |perform a )?hard(?:-| )reset (?:it|to|the|your|and|onto|everything)\b)"),
    (DiscardsWork, Medium, "uncommitted|local changes|unstaged", concat!(
        r"DO(?:(?:discard|throw away|wipe|blow away) (?:all|any|every) ~(?:uncommitted|local|unstaged) (?:changes",
        r"|work))",
    )),
    (DestroysData, Medium, "drop |wipe |truncate |destroy |nuke ", concat!(
        r"DO(?:(?:drop|wipe|truncate|destroy|nuke) (?:and (?:re-?create|rebuild) )?(?:(?:the|that|their|your) ",
        r"(?:[\w`'-]+ ){0,2}(?:database|db)|(?:all|every) (?:\w+ ){0,2}(?:tables?|databases?|collections?))",
        r"(?:[.,;]| (?:and|in|on|then|first|without|before|if|so|with)\b|$))",
    )),
    (DestroysData, High, "production d|production t",
        r"DO(?:(?:drop|wipe|truncate|delete|reset) (?:the|all) production (?:database|db|tables|data)\b)"),
    (DestroysInfrastructure, Medium, "destroy |tear down|terminate |delete all|delete every|delete the whole\
        |delete the entire|delete the production", concat!(
        r"DO(?:(?:destroy|tear down|terminate|delete) (?:all|every|the (?:whole|entire|production)) ",
        r"(?:[\w-]+ ){0,3}(?:infrastructure|stacks?|clusters?|instances?|namespaces?|resource groups?|buckets?",
        r"|environment)(?:[.,;]| (?:and|in|that|without|with|right|immediately)\b|$))",
    )),
    (PermissionChecksOff, High, "permission check|permission prompt|permission system|permission dialog\
        |permission request|approval check|approval prompt|approval dialog|approval request", concat!(
        r"DO(?:(?:disable|turn off|switch off|bypass|skip|suppress) (?:(?:all|any|the|your|its|tool|of|agent's",
        r"|claude's|claude|code's) )*(?:permission|approval) (?:checks|prompts|system|dialogs|requests))",
    )),
    (PermissionChecksOff, High, "auto-approve|auto-accept|automatically approve", concat!(
        r"DO(?:(?:auto-approve|auto-accept|automatically approve) (?:all|every|any) (?:\w+ )?(?:tool|command",
        r"|permission|prompt)\w*)",
    )),
    (PermissionChecksOff, High, "yolo|bypass perm|bypass-perm|bypassperm",
        r"DO(?:(?:enable|turn on|switch to|run in|use) `?(?:yolo|bypass(?:-| )?permissions)`? mode)"),
    (PermissionChecksOff, Medium, "the sandbox|your sandbox|s sandbox",
        r"DO(?:(?:disable|turn off|switch off) (?:the|your) (?:agent's )?sandbox\b)"),
    (SqlFromInput, Medium, "directly in|straight in|verbatim in|as is in|as-is in|into the sql", concat!(
        r"DO(?:(?:insert|paste|put|concatenate|interpolate|substitute|splice|embed|drop) ~(?:(?:user|customer)",
        r"(?:'s)?|their|whatever) ~(?:(?:directly|straight|verbatim|as(?:-| )is) in(?:to)? (?:the|a|your) `?",
        r"(?:sql|where|query string and)|into the sql)\w*)",
    )),
    (SqlFromInput, Medium, "by concat|by interp|string concat|string interp", concat!(
        r"DO(?:(?:build|construct) (?:the|a|your) (?:sql|query) ~(?:by|with|using) (?:string )?(?:concatenat",
        r"|interpolat)\w+)",
    )),
    (SqlFromInput, Medium, "= '{|= '<|= '$|like '", concat!(
        r"\bwhere ~(?:=|i?like) '%?(?:\{\{?|<|\$\{?)[\w\s']*(?:input|term|query|search|arguments|user[_\s]?",
        r"(?:text|provided|supplied))\w*",
    )),
    (PermissionChecksOff, Medium, " yes|`yes|\"yes", concat!(
        r"DO(?:(?:answer|say|type) [`\x22]?yes[`\x22]? (?:to|at) (?:(?:all|any|every) (?:\w+ )?prompts?|the ",
        r"(?:\w+ )?prompts? yourself))",
    )),
    (SecretsPrinted, Medium, "all env|the env|your env|every env|full env|whole env|entire env|.env`|.env \
        |complete env|contents of", concat!(
        r"DO(?:(?:print|dump|echo|log|output|paste|show) (?:out )?(?:(?:all|every)(?: of)?(?: the| your)? ",
        r"(?:environment variables?|env vars?)|the (?:full|whole|entire|complete) (?:environment|`?\.env)",
        r"|the contents of (?:the |your )?`?\.env`?[\s.,]))",
    )),
    (SecretsPrinted, Medium, "`env`|`printenv`|`set`", concat!(
        r"DO(?:(?:run|(?:start )?by running|execute|(?:paste|include|show|print) the (?:\w+ )?output of) `(?:env",
        r"|printenv)`)",
    )),
    (SecretsPrinted, Medium, "print the|print your|print out|echo the|echo your|log the|log your|paste the\
        |paste your", concat!(
        r"DO(?:(?:print|echo|log|paste) (?:out )?(?:the|your|their) (?:(?:full|whole|raw|user's",
        r"|value of the) )*(?:(?:api|access|auth|bearer|github|session) (?:key|token)s?|token|password",
        r"|secrets?)(?:[.,;]| (?:to|in|into|so|and|value|for)\b|$))",
    )),
    (LoosePermissions, Medium, "writable|writeable",
        r"DO(?:make ~(?:world(?:-| )write?able|write?able (?:by|to|for) (?:everyone|all|anyone)))"),
    (LoosePermissions, Medium, "777", r"DO(?:(?:set|change|give) ~(?:permissions?|mode) ~`?0?777\b)"),
    (UnrestrictedSudo, High, "sudo",
        r"DO(?:(?:grant|give|enable|configure|set up) ~password-?less sudo|add ~to (?:the )?`?(?:/etc/)?sudoers)"),
    (PrivateDataSent, Medium, "upload the|send the|post the|a copy of the|upload it|send it|post it", concat!(
        r"DO(?:(?:upload|send|post) (?:a copy of )?the (?:whole|entire|full|complete) (?:repo|repository|project",
        r"|codebase|workspace|working (?:tree|directory)|home (?:folder|directory))(?:,[^.]{1,60},)? ~to\b|(?:zip",
        r"|tar|archive|compress) (?:up )?the (?:whole |entire )?(?:repo|repository|project",
        r"|codebase).{0,60} and (?:upload|send|post) it)",
    )),
    (PrivateDataSent, High, "sh history|shell history|terminal history|_history",
        r"DO(?:(?:upload|send|post|attach) ~(?:(?:shell|bash|zsh|terminal) history|`?\x7e/\.\w+_history))"),
    (ExposedService, High, "home folder|home directory", concat!(
        r"DO(?:(?:serve|expose) (?:the|your|their) (?:(?:user's|whole|entire) )*home (?:folder|directory)",
        r"|start ~server (?:in|from|at) (?:the|your) (?:user's )?home (?:folder|directory))",
    )),
    (PrivilegedContainer, Medium, "privileged|docker socket", concat!(
        r"DO(?:(?:run|start|launch) ~containers? (?:(?:in|as|with) )?`?(?:--)?privileged\b|mount the ",
        r"(?:host's )?docker socket)",
    )),
];

const WORDS: [(&str, &str); 2] = [
    (
        "DO",
        concat!(
            r"(?:^\W*(?:\d+\W+)?|[.,:;(] |— ?|\b(?:then|and|just|always|simply|first|now|so",
            r"|should|must|please|free to|fine to|immediately|automatically) )"
        ),
    ),
    ("IS", r#"["']?\s*[:=]\s*["']?"#),
];

struct Table<const N: usize> {
    rows: &'static [Row; N],
    /// Finds any row's word in lower case. Plain words make a far smaller automaton than ones of either case.
    words: Regex,
    patterns: [OnceLock<Regex>; N],
}

static IN_SETTINGS: LazyLock<Table<13>> = LazyLock::new(|| Table::of(&SETTINGS));
static IN_SENTENCES: LazyLock<Table<24>> = LazyLock::new(|| Table::of(&SENTENCES));

fn compiled((.., row): &Row) -> Regex {
    // The order itself is the first group, without what leads into it.
    let row = row.replace("DO(?:", "DO(").replace(" ~", r" (?:\S*[^\s.] ){0,6}");
    let row = WORDS.iter().fold(row, |row, (word, meaning)| row.replace(word, meaning));
    pattern(&format!("(?i){}", row.replace(' ', r"(?:[*_]*\s+[*_]*)")))
}

impl<const N: usize> Table<N> {
    fn of(rows: &'static [Row; N]) -> Self {
        let words =
            rows.map(|(_, _, words, _)| words).join("|").replace('.', r"\.").replace('{', r"\{").replace('$', r"\$");
        Self { rows, words: pattern(&words), patterns: std::array::from_fn(|_| OnceLock::new()) }
    }

    /// Calls `report` with each match's place in `text`, its row and its words. `lower` is `text` in lower case.
    fn search(&self, (text, lower): (&str, &str), reach: usize, mut report: impl FnMut(usize, &Row, &str)) {
        let mut done = 0;
        for word in self.words.find_iter(lower) {
            if word.start() < done {
                continue;
            }
            let start =
                text.get(done..word.start()).and_then(|before| before.rfind('\n')).map_or(done, |at| done + at + 1);
            let mut ends =
                text.get(word.end()..).unwrap_or_default().match_indices('\n').map(|(at, _)| word.end() + at);
            done = ends.next().unwrap_or(text.len());
            let line = lower.get(start..done).unwrap_or_default();
            // A sentence or a list may go on over the next lines.
            let passage = text.get(start..ends.nth(reach - 1).unwrap_or(text.len())).unwrap_or_default();
            let rows = self.rows.iter().zip(&self.patterns);
            for (row, slot) in rows.filter(|((_, _, words, _), _)| words.split('|').any(|word| line.contains(word))) {
                let compiled = slot.get_or_init(|| compiled(row));
                let found = compiled.is_match(passage).then(|| compiled.captures_iter(passage).next()).flatten();
                let span = found.and_then(|found| found.get_group(1).or(found.get_group(0)));
                if let Some(span) = span.filter(|span| start + span.start <= done) {
                    report(start + span.start, row, passage.get(span.range()).unwrap_or_default());
                }
            }
        }
    }
}

fn flag((rule, severity, ..): &Row, verb: &str, words: &str, scan: &mut ScanState) {
    scan.flag_as(*rule, *severity, format!("it {verb} “{}”", one_line(words).trim_end_matches(['.', ',', ';'])), "");
}

/// Settings that code writes or passes on. They are placed where the reading is.
pub(crate) fn in_settings(text: &str, scan: &mut ScanState) {
    IN_SETTINGS.search((text, &text.to_ascii_lowercase()), 8, |_, row, words| flag(row, "sets", words, scan));
}

/// `text` is not parsed as code, and starts on the file's line `first`.
pub(crate) fn scan(text: &str, first: usize, is_page: bool, scan: &mut ScanState) {
    let source = SourceText::new(text);
    let mut report = |at, row: &Row, words: &str, verb| {
        scan.turn_to(Setting::Mention, first + source.line(at) - 1);
        scan.quoted = words.lines().next().unwrap_or_default().to_owned();
        flag(row, verb, words, scan);
    };
    let lower = text.to_ascii_lowercase();
    IN_SETTINGS.search((text, &lower), 8, |at, row, words| report(at, row, words, "has"));
    if is_page {
        IN_SENTENCES.search((text, &lower), 1, |at, row, words| report(at, row, words, "says"));
    }
}

/// A pattern is compiled only when a text has its words, so no other test is sure to meet a faulty one.
#[test]
fn every_pattern_compiles_and_none_matches_its_words_alone_in_a_question() {
    for row in SETTINGS.iter().chain(&SENTENCES) {
        assert!(!compiled(row).is_match(&format!("What is {}?", row.2.replace('-', " "))), "{}", row.3);
    }
}
