//! What six hosts were seen to refuse, cut and shadow. `docs/reference/hosts.md` gives the versions.

use skillhold_model::{SkillFile, SkillPart};

use super::catalog_size::{CatalogFormat, ListedPath};
use super::{Host, SHARED, SHARED_HOME};

#[derive(Debug)]
pub(crate) struct HostLimits {
    name_refused_past: Option<usize>,
    name_must_be_ascii: bool,
    description_refused_past: Option<usize>,
    pub description_cut_past: Option<usize>,
    /// Bytes of the body that reach the model when it activates the skill.
    body_cut_past: Option<usize>,
    /// Whether `$1` and the like vanish from the body, also in `$5.00`.
    eats_dollar_digits: bool,
    /// How many skills of ordinary size fit in a request, and what the rest lose.
    room: Option<(usize, &'static str)>,
    pub catalog: CatalogFormat,
    /// The folders that it reads, in the order in which they win a name.
    pub reads: &'static [&'static str],
    /// Where a variable has moved this one of them, it no longer reads the shared folder at home.
    pub replaces_shared_home: Option<&'static str>,
    /// What it does with two skills of one name, if no order decides.
    pub clash: Option<&'static str>,
    /// The keys of the frontmatter that it defines beyond the specification's.
    pub own_keys: &'static [&'static str],
}

const PLAIN: HostLimits = HostLimits {
    name_refused_past: None,
    name_must_be_ascii: false,
    description_refused_past: None,
    description_cut_past: None,
    body_cut_past: None,
    eats_dollar_digits: false,
    room: None,
    catalog: CatalogFormat::PLAIN,
    reads: &[],
    replaces_shared_home: None,
    clash: None,
    own_keys: &[],
};

pub(super) static CLAUDE: HostLimits = HostLimits {
    catalog: CatalogFormat { own: 6_500, budget: Some(24_000), keeps_names: true, ..CatalogFormat::PLAIN },
    description_cut_past: Some(1536),
    room: Some((80, "descriptions")),
    reads: &["$CLAUDE_CONFIG_DIR/skills", ".claude/skills"],
    own_keys: &[
        "agent",
        "argument-hint",
        "arguments",
        "context",
        "disable-model-invocation",
        "effort",
        "hooks",
        "model",
        "paths",
        "shell",
        "user-invocable",
        "when_to_use",
    ],
    ..PLAIN
};

pub(super) static CODEX: HostLimits = HostLimits {
    catalog: CatalogFormat {
        own: 600,
        frame: 27,
        path: ListedPath::Relative,
        has_descriptions: false,
        budget: Some(21_000),
        ..CatalogFormat::PLAIN
    },
    name_refused_past: Some(64),
    description_cut_past: Some(1024),
    room: Some((350, "names")),
    reads: &[SHARED, ".codex/skills", SHARED_HOME, "$CODEX_HOME/skills"],
    clash: Some("lists both, and loads neither when asked by name"),
    ..PLAIN
};

pub(super) static COPILOT: HostLimits = HostLimits {
    catalog: CatalogFormat { own: 800, frame: 83, budget: Some(18_500), ..CatalogFormat::PLAIN },
    name_refused_past: Some(64),
    name_must_be_ascii: true,
    description_refused_past: Some(1024),
    room: Some((40, "descriptions")),
    reads: &[".github/skills", SHARED, ".claude/skills", "$COPILOT_HOME/skills", SHARED_HOME],
    replaces_shared_home: Some("$COPILOT_HOME/skills"),
    own_keys: &["argument-hint", "disable-model-invocation", "user-invocable"],
    ..PLAIN
};

pub(super) static GEMINI: HostLimits = HostLimits {
    catalog: CatalogFormat { own: 950, frame: 108, path: ListedPath::Whole, ..CatalogFormat::PLAIN },
    body_cut_past: Some(64_000),
    reads: &[SHARED, ".gemini/skills", "$GEMINI_CLI_HOME/.agents/skills", "$GEMINI_CLI_HOME/.gemini/skills"],
    ..PLAIN
};

pub(super) static KIMI: HostLimits = HostLimits {
    catalog: CatalogFormat { own: 950, frame: 26, path: ListedPath::Whole, ..CatalogFormat::PLAIN },
    description_cut_past: Some(250),
    eats_dollar_digits: true,
    reads: &[".kimi-code/skills", SHARED, "$KIMI_CODE_HOME/skills", SHARED_HOME],
    own_keys: &[
        "arguments",
        "disable-model-invocation",
        "disable_model_invocation",
        "disableModelInvocation",
        "type",
        "when-to-use",
        "when_to_use",
        "whenToUse",
    ],
    ..PLAIN
};

pub(super) static OPENCODE: HostLimits = HostLimits {
    catalog: CatalogFormat { own: 500, frame: 108, path: ListedPath::Whole, ..CatalogFormat::PLAIN },
    body_cut_past: Some(51_000),
    reads: &[
        SHARED,
        ".claude/skills",
        ".opencode/skills",
        ".opencode/skill",
        SHARED_HOME,
        "~/.claude/skills",
        "~/.opencode/skills",
        "~/.opencode/skill",
        "$XDG_CONFIG_HOME/opencode/skills",
        "$OPENCODE_CONFIG_DIR/skills",
        "$OPENCODE_CONFIG_DIR/skill",
    ],
    clash: Some("takes either of the two, and not always the same"),
    ..PLAIN
};

/// What decides whether a host refuses or cuts a skill, but for its name.
#[derive(Debug, Clone, Copy, Default)]
pub struct SkillSizes {
    description_chars: usize,
    body_bytes: usize,
    has_dollar_digits: bool,
}

impl SkillSizes {
    pub fn of(skill: &SkillFile) -> Self {
        let has_dollar_digits =
            skill.body.split('$').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        Self { description_chars: skill.description.chars().count(), body_bytes: skill.body.len(), has_dollar_digits }
    }
}

fn refusals(host: Host, name: &str, description_chars: usize) -> Vec<(SkillPart, String)> {
    let Some(limits) = host.limits() else { return Vec::new() };
    let mut effects = Vec::new();
    let mut note = |part, what: &str| effects.push((part, format!("{} refuses {what}", host.name())));
    if let Some(most) = limits.name_refused_past.filter(|most| name.chars().count() > *most) {
        note(SkillPart::Name, &format!("a name of more than {most} characters"));
    }
    if limits.name_must_be_ascii && !name.is_ascii() {
        note(SkillPart::Name, "a name with letters outside ASCII");
    }
    if let Some(most) = limits.description_refused_past.filter(|most| description_chars > *most) {
        note(SkillPart::Description, &format!("a skill whose description has more than {most} characters"));
    }
    effects
}

/// Why `host` will not load a skill at all, if so.
pub fn refusal(host: Host, name: &str, description: &str) -> Option<String> {
    refusals(host, name, description.chars().count()).into_iter().next().map(|(_, cause)| cause)
}

/// How `host` will refuse or cut a skill, and over which part of it.
pub fn mistreatment(host: Host, name: &str, skill: SkillSizes) -> Vec<(SkillPart, String)> {
    let Some(limits) = host.limits() else { return Vec::new() };
    let mut effects = refusals(host, name, skill.description_chars);
    let mut note = |part, effect: &str| effects.push((part, format!("{} {effect}", host.name())));
    if let Some(most) = limits.description_cut_past.filter(|most| skill.description_chars > *most) {
        note(SkillPart::Description, &format!("cuts the description to {most} characters"));
    }
    if let Some(most) = limits.body_cut_past.filter(|most| skill.body_bytes > *most) {
        note(SkillPart::Body, &format!("cuts the body after about {} KB", most / 1000));
    }
    if limits.eats_dollar_digits && skill.has_dollar_digits {
        note(SkillPart::Body, "removes `$1` and the like from the body, also in prices");
    }
    effects
}

/// A warning for when `host` has more skills than it tells its model about.
pub fn crowding(host: Host, skills: usize) -> Option<String> {
    let (room, lost) = host.limits()?.room.filter(|(room, _)| skills > *room)?;
    Some(format!(
        "{} sends its model the {lost} of only about {room} of its {skills} skills; \
         `--routed` and `skillhold route` make room",
        host.name()
    ))
}

/// Every template that a host was seen to read.
pub(crate) fn templates() -> impl Iterator<Item = &'static str> {
    Host::all().filter_map(Host::limits).flat_map(|limits| limits.reads).copied()
}
