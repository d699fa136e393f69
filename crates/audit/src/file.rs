//! One file: what kind it is, and so which readers get it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::{Arc, OnceLock};

use skillhold_model::risk::Severity;
use skillhold_model::text::{self, one_line};
use skillhold_model::{Digest, RelPath, Result, SKILL_MD, limits};
use skillhold_store::packing::ArchiveFormat;
use skillhold_store::{File, FileKind};

use crate::code::{self, Language, makefile, mentions};
use crate::context::{self, FileRole};
use crate::links::{self, Library, Links};
use crate::plugin::{self, PluginPart};
use crate::scan::{ScanState, Setting};
use crate::source::SourceText;
use crate::text::{hidden, instructions, orders, page, passwords, secrets};
use crate::value::Value;
use crate::{AuditRule, Dependency, Need, dependencies, reach};

const HEAD_BYTES: u64 = 512;
/// Pictures, fonts, sound and PDF, by where each has its mark. They are data, and are passed over in silence.
const MEDIA: [(usize, &[u8]); 18] = [
    (0, b"\x89PNG"),
    (0, b"\xFF\xD8\xFF"),
    (0, b"GIF8"),
    (0, b"RIFF"),
    (0, b"II*\0"),
    (0, b"MM\0*"),
    (0, b"\0\0\x01\0"),
    (0, b"%PDF"),
    (0, b"\0\x01\0\0"),
    (0, b"OTTO"),
    (0, b"ttcf"),
    (0, b"wOF"),
    (0, b"ID3"),
    (0, b"\xFF\xFB"),
    (0, b"OggS"),
    (0, b"fLaC"),
    (0, b"\x1AE\xDF\xA3"),
    (4, b"ftyp"),
];
const PROGRAMS: [&[u8]; 6] =
    [b"\x7FELF", b"MZ", b"\xCF\xFA\xED\xFE", b"\xCA\xFE\xBA\xBE", b"\0asm", b"\xCE\xFA\xED\xFE"];
const OFFICE: [&str; 9] = ["docx", "dotx", "xlsx", "xltx", "pptx", "potx", "odt", "ods", "odp"];
const PAGES: [&str; 5] = ["md", "markdown", "mdx", "mdc", "txt"];
const OTHER_SCRIPTS: [&str; 12] =
    ["applescript", "bat", "cmd", "fish", "ipynb", "lua", "php", "pl", "pth", "r", "rb", "vbs"];

/// Files of these kinds set things up, where other text is data.
const SETTINGS: [&str; 16] = [
    "yml",
    "yaml",
    "json",
    "jsonc",
    "toml",
    "ini",
    "cfg",
    "conf",
    "sql",
    "tf",
    "hcl",
    "bat",
    "cmd",
    "dockerfile",
    "sudoers",
    "",
];

#[derive(Debug)]
pub(crate) struct RawFinding {
    pub rule: AuditRule,
    pub severity: Severity,
    /// Its severity before its context was weighed.
    pub rated: Severity,
    pub line: usize,
    pub message: String,
    pub excerpt: String,
    /// Of its lines with no regard to white space, and of what else it rests on.
    pub code: Digest,
}

#[derive(Debug)]
pub(crate) struct FileReading {
    pub found: Vec<RawFinding>,
    pub needs: BTreeMap<Need, (usize, Setting)>,
    pub dependencies: Vec<Dependency>,
    /// The rule and the message of all that was noticed, whatever its context made of it.
    noticed: BTreeSet<(AuditRule, String)>,
    /// What it leaves in files, the files that it looks for, and the modules that it imports.
    pub files: BTreeMap<String, Value>,
    pub opened: BTreeSet<String>,
    pub imports: BTreeSet<String>,
    pub has_read_error: bool,
    pub is_script: bool,
    /// Whether it is a script whose code was not parsed, since it is aside.
    pub is_skimmed: bool,
    /// Itself, if it is a script that is small enough to import.
    pub library: Option<Library>,
    /// Whether an agent or its host starts from it.
    pub is_entry: bool,
    /// The text of a page or an entry, which may lead to other files.
    pub text: Option<String>,
    /// The paths in that text, once they have been asked for.
    pub paths: OnceLock<Vec<String>>,
}

fn extension(path: &RelPath) -> String {
    // A page's template is read as the page.
    let name = path.file_name();
    name.strip_suffix(".tmpl")
        .filter(|name| name.ends_with(".md"))
        .unwrap_or(name)
        .rsplit_once('.')
        .map(|(_, end)| end.to_lowercase())
        .unwrap_or_default()
}

/// Whether the file at `path` is prose, whose code is only examples.
pub fn is_page(path: &RelPath) -> bool {
    PAGES.contains(&extension(path).as_str())
}

impl FileReading {
    /// Where it has a finding that the reading of the file `alone` has too, that keeps its fingerprint.
    pub(crate) fn after(mut self, alone: &Self) -> Self {
        for found in &mut self.found {
            let key = |one: &RawFinding| (one.line, one.rule, one.rated);
            let same = alone.found.iter().find(|old| key(old) == key(found) && old.rule != AuditRule::RunsOnActivation);
            found.code = same.map_or(found.code, |old| old.code);
        }
        self
    }
}

/// `part` is what the file is to the plugin that its skill also is.
pub(crate) fn read(path: &RelPath, file: &File, part: Option<PluginPart>, links: &Links<'_>) -> FileReading {
    let libraries =
        links.libraries.iter().filter_map(|(name, other)| Some((name.clone(), other.library.clone()?))).collect();
    let mut scan =
        ScanState { file: path.clone(), at: (1, 1), libraries, files: links.files.clone(), ..ScanState::default() };
    let extension = extension(path);
    scan.program = links.own.and_then(|own| own.program.clone());
    let text = links.own.map_or_else(|| contents(file, &extension, &mut scan), |own| Ok(Some((*own.text).to_owned())));
    let has_read_error = text.is_err();
    let text = text.unwrap_or_else(|error| {
        scan.flag(AuditRule::NotInspected, error.message);
        None
    });
    let source = SourceText::new(text.as_deref().unwrap_or_default());
    let skims = links.is_aside && part.is_none() && !reach::may_be_hostile(source.text);
    let language = text.as_ref().and_then(|_| inspect(path, &extension, &source, skims, &mut scan));
    part.into_iter().for_each(|part| plugin::read(part, path, &source, &mut scan));
    let is_skill = path.file_name().eq_ignore_ascii_case(SKILL_MD);
    let role = match language.is_none() && is_page(path) {
        true if is_skill => FileRole::Instructions,
        true => FileRole::Reference,
        false => FileRole::Other,
    };
    let noticed = scan.notices.iter().map(|((_, rule, _), notice)| (*rule, notice.message.clone())).collect();
    let found = scan.notices.into_iter().filter_map(|((line, rule, _), notice)| {
        let is_its_own = |other: &&FileReading| other.noticed.contains(&(rule, notice.message.clone()));
        if notice.is_borrowed && links.libraries.values().any(is_its_own) {
            return None;
        }
        let severity = context::weigh(rule, line, &notice, &source, role)?;
        let (code, excerpt) = match rule {
            // Any change to a file that was not read may be the one that matters.
            AuditRule::NotInspected => (file.digest, String::new()),
            _ => {
                let code = one_line(source.lines(line, notice.last_line)) + "\0" + &notice.evidence;
                (Digest::of(code), secrets::shown(source.lines(line, line), 160))
            }
        };
        let message = secrets::shown(&notice.message, 300);
        Some(RawFinding { rule, severity, rated: notice.severity, line, message, excerpt, code })
    });
    let found = found.collect();
    scan.files.retain(|_, content| !scan.verified.contains(content.origin()));
    let importable = language.filter(|_| source.text.len() <= links::MOST_BYTES);
    let is_entry = path.as_str().eq_ignore_ascii_case(SKILL_MD) || part.is_some();
    FileReading {
        found,
        needs: scan.needs,
        dependencies: scan.dependencies,
        noticed,
        files: scan.files,
        opened: scan.opened,
        imports: scan.imports,
        has_read_error,
        is_script: language.is_some(),
        is_skimmed: skims && language.is_some(),
        library: importable.map(|language| Library { language, text: Arc::from(source.text), program: scan.program }),
        is_entry,
        paths: OnceLock::new(),
        text: text.filter(|_| is_entry || role != FileRole::Other),
    }
}

/// Its text. Where it has none, `scan` is told what it is.
fn contents(file: &File, extension: &str, scan: &mut ScanState) -> Result<Option<String>> {
    let mut head = Vec::new();
    file.blob.open()?.take(HEAD_BYTES).read_to_end(&mut head)?;
    if file.kind == FileKind::Link {
        scan.flag(AuditRule::NotInspected, format!("it is a link to {}", String::from_utf8_lossy(&head)));
        return Ok(None);
    }
    // A shell runs a script that starts like a picture, and a model reads a page that has a NUL in it.
    let is_read = Language::named(extension).is_some() || PAGES.contains(&extension) || head.starts_with(b"#!");
    let is_media = MEDIA.iter().any(|(at, mark)| head.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
    if is_media && !is_read && !extension.is_empty() && (head.contains(&0) || head.starts_with(b"%PDF")) {
        return Ok(None);
    }
    if let Err(error) = limits::AUDITED_BYTES.check(file.blob.size(), "it") {
        // Padding must not get a script or a page past a policy.
        scan.skipped(if is_read { Severity::High } else { Severity::Medium }, error.message);
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(file.blob.size() as usize);
    file.copy_as_planned(&scan.file, &mut bytes)?;
    let decoded = text::decode(&bytes).ok().map(|(text, _)| text).filter(|text| is_read || !text.contains('\0'));
    // An unknown encoding must not hide a script, so its ASCII is still inspected.
    let ascii = || String::from_utf8_lossy(&bytes).replace('\0', "").into();
    if let Some(text) = decoded.or_else(|| (is_read || !bytes.contains(&0)).then(ascii)) {
        let is_plain = !text.contains('\r') && !text.contains('\u{1a}');
        return Ok(Some(if is_plain { text.into_owned() } else { text::with_lf(&text) }));
    }
    let (severity, what) = match ArchiveFormat::of(&head) {
        Some(ArchiveFormat::Zip) if OFFICE.contains(&extension) => (Severity::Info, "an office document"),
        Some(_) => (Severity::Medium, "an archive"),
        None if is_media => return Ok(None),
        None if PROGRAMS.iter().any(|mark| head.starts_with(mark)) => (Severity::Medium, "a compiled program"),
        None if ["pyc", "pyo"].contains(&extension) => (Severity::Medium, "Python bytecode"),
        None if head.starts_with(b"\x80") => (Severity::Medium, "a pickle, which can run code as it is loaded"),
        None => (Severity::Low, "not text"),
    };
    scan.skipped(severity, format!("it is {what}"));
    Ok(None)
}

/// Returns its language, if it is a script.
fn inspect(
    path: &RelPath,
    extension: &str,
    source: &SourceText<'_>,
    skims: bool,
    scan: &mut ScanState,
) -> Option<Language> {
    let interpreter = source.text.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let interpreted = interpreter.and_then(|line| line.split_whitespace().find_map(Language::of_program));
    let language = interpreted.or(Language::named(extension));
    match language {
        Some(_) if skims => dependencies::inline_metadata(source, scan),
        Some(language) => {
            code::read_script(language, source.text, scan);
            dependencies::inline_metadata(source, scan);
            mentions::scan(interpreter.unwrap_or_default(), 1, scan);
        }
        None if dependencies::read(path, source, scan) => {}
        None if PAGES.contains(&extension) => page::read(source, path.file_name().eq_ignore_ascii_case(SKILL_MD), scan),
        None => {
            if interpreter.is_some() || OTHER_SCRIPTS.contains(&extension) {
                scan.skipped(Severity::Low, "it is a script in a language that is not parsed");
            }
            mentions::scan(source.text, 1, scan);
            if makefile::is_named(&path.file_name().to_lowercase()) {
                scan.turn_to(Setting::Mention, 1);
                code::read_whole(Language::Shell, &makefile::as_shell(source.text), scan);
            } else if SETTINGS.contains(&extension) {
                orders::scan(source.text, 1, false, scan);
            }
        }
    }
    // One code block may set a variable that the next reads.
    scan.needs.retain(|need, (_, setting)| {
        *setting == Setting::Script
            || !matches!(need, Need::Variable(name) if source.text.contains(&format!("{name}=$")))
    });
    scan.turn_to(Setting::Script, 1);
    instructions::scan(source, scan);
    secrets::scan(source, scan);
    passwords::scan(source, scan);
    hidden::scan(source, scan);
    language
}
