//! What a check has found, and the table of rules.

use std::{fmt, str::FromStr};

use serde::Serialize;
use skillhold_model::{Code, Error, did_you_mean};

/// Mildest first. The names are SARIF's levels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckSeverity {
    Note,
    Warning,
    Error,
}

macro_rules! rules {
    ($($rule:ident $id:literal $severity:ident $summary:literal)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum CheckRule { $($rule),* }

        impl CheckRule {
            pub const ALL: &[Self] = &[$(Self::$rule),*];

            /// Its id, its usual severity, and what it asks for.
            pub fn row(self) -> (&'static str, CheckSeverity, &'static str) {
                match self { $(Self::$rule => ($id, CheckSeverity::$severity, $summary)),* }
            }
        }
    };
}

rules! {
    Unreadable "unreadable" Error "A file can be read, and a SKILL.md has frontmatter with a description"
    Frontmatter "frontmatter" Error "Every host reads the frontmatter as it was meant"
    FileName "file-name" Error "The file is called SKILL.md, and is no link"
    Name "name" Error "The name has 1 to 64 lower-case letters, digits and single hyphens"
    NameFolder "name-folder" Error "The name is that of the folder"
    Description "description" Error "The description has at most 1,024 characters"
    Field "field" Error "`compatibility`, `metadata` and `allowed-tools` have the form that the specification gives"
    UnknownKey "unknown-key" Error "The frontmatter has only the keys of the specification"
    HostKey "host-key" Error "A key that only some hosts define is in a skill for those hosts"
    StrictYaml "strict-yaml" Warning "The frontmatter has no flow style or alias, which skills-ref refuses"
    Host "host" Note "No host refuses, cuts or alters the skill"
    Body "body" Warning "The body is not empty, and has at most 500 lines"
    Size "size" Error "The skill is within the limits of an install"
    Portable "portable" Error "Windows and macOS can hold the name of each file"
    DeadLink "dead-link" Error "A link leads to a file"
    OutsideLink "outside-link" Warning "A link stays inside the skill, since other installers take nothing else"
    MissingScript "missing-script" Error "A script that the text names is there"
    ScriptMode "script-mode" Warning "A script that is run directly is executable, and has LF line ends"
    Tests "tests" Error "Trigger tests can be read"
    SameName "same-name" Warning "Different skills have different names"
    Collision "collision" Warning "Descriptions differ enough for an agent to choose; equal ones are an error"

    Schema "schema" Error "verified.yaml has the keys and types of a bundle, and each capability follows the contract"
    Unique "unique" Error "Ids, slugs, aliases and cards are unique"
    Reference "reference" Error "`also_read`, `supersedes`, `merged_into` and `split_into` name other capabilities"
    Cycle "cycle" Error "No capability is its own successor"
    Status "status" Error "`merged` has `merged_into`, `split` has `split_into`, and no other status has either"
    Gate "gate" Error "A promoted capability has passed the gate"
    Budget "budget" Error "The router and the promoted capabilities fit in `promotion_budget`"
    Entry "entry" Error "Each compiled skill has a name and a description that hosts take"
    Card "card" Error "A capability that is served has its card, with no frontmatter"
    Sections "sections" Error "A card has the sections R, I, A1, A2, E and B, and none is empty"
    Quotation "quotation" Error "A quotation has at most 100 words, or 150 Chinese characters"
    Citation "citation" Error "Cited chunks exist, and each quotation stands in them"
    Uningested "uningested" Warning "A cited source has been ingested"
    Revisit "revisit" Warning "What a capability cites still stands in the source's newest version"
    Revision "revision" Error "A capability that has changed since the last build has a higher `revision`"
    Vanished "vanished" Error "Each id, slug and alias of the last build still leads where it did"
}

impl fmt::Display for CheckRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.row().0)
    }
}

impl FromStr for CheckRule {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let ids = || Self::ALL.iter().map(|rule| rule.row().0);
        let unknown =
            || did_you_mean(id, ids()).unwrap_or(format!("the rules are {}", Vec::from_iter(ids()).join(", ")));
        Self::ALL.iter().copied().find(|rule| rule.row().0 == id).ok_or_else(unknown)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct CheckFinding {
    pub file: String,
    pub line: usize,
    pub rule: CheckRule,
    pub severity: CheckSeverity,
    pub message: String,
    /// The fix.
    pub hint: String,
    /// Whether `--fix` fixes it.
    pub fixable: bool,
}

/// A line of a file.
#[derive(Debug, Clone, Copy)]
pub(crate) struct FileLine<'a>(pub &'a str, pub usize);

impl CheckRule {
    pub(crate) fn at(
        self,
        FileLine(file, line): FileLine<'_>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> CheckFinding {
        let file = file.to_owned();
        let severity = self.row().1;
        CheckFinding { file, line, rule: self, severity, message: message.into(), hint: hint.into(), fixable: false }
    }

    /// `error`, met in `file`. `hint` stands in where it has no fix of its own.
    pub(crate) fn of(self, file: &str, error: Error, hint: &str) -> CheckFinding {
        self.at(FileLine(file, error.line.unwrap_or(1)), error.message, error.hint.unwrap_or_else(|| hint.into()))
    }
}

impl CheckFinding {
    pub(crate) fn only(self, severity: CheckSeverity) -> Self {
        Self { severity, ..self }
    }

    pub(crate) fn warning(self) -> Self {
        self.only(CheckSeverity::Warning)
    }

    pub(crate) fn fixable(self) -> Self {
        Self { fixable: true, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == CheckSeverity::Error
    }

    /// The same, in a tree that is seen from `folder`.
    pub fn under(self, folder: &str) -> Self {
        Self { file: if folder.is_empty() { self.file } else { format!("{folder}/{}", self.file) }, ..self }
    }
}

impl From<CheckFinding> for Error {
    fn from(CheckFinding { file, line, message, hint, .. }: CheckFinding) -> Self {
        Self::new(Code::BadBundle, message).hint(hint).in_file(file).at_line(line)
    }
}

skillhold_model::serde_as_string!(CheckRule);
