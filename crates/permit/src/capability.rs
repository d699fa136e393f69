//! The permissions that something enforces. Adding one is adding a row, and the code that asks for it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillhold_model::{Code, Error, did_you_mean};

use crate::Audit::{Always, Never, OnDeny};
use crate::Domain::{Ci, Host, Sandbox};
use crate::Effect::{Allow, Deny, Prompt};
use crate::{Audit, Domain, Effect, Privacy};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Ipc,
    Filesystem,
    Network,
    Identity,
    Telemetry,
    Diagnostics,
    Power,
    Parser,
    Browser,
    Ai,
    Update,
    Policy,
    Developer,
}

/// What a permission's scope names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum By {
    Nothing,
    Path,
    Host,
    Variable,
    Source,
}

/// Who asks for a permission, and so what a rule about it can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Asker {
    Skillhold,
    /// Skillhold, before it knows which skills a source has.
    Source,
    /// Skillhold, about one skill.
    Skill,
    /// A skill's script. Only these can be granted.
    Script,
}

#[derive(Debug)]
pub(crate) struct Row {
    pub id: &'static str,
    pub class: Class,
    pub asker: Asker,
    pub by: By,
    pub default: Effect,
    pub audit: Audit,
    pub privacy: Privacy,
    pub consent: bool,
    pub domains: &'static [Domain],
    pub description: &'static str,
    pub remediation: &'static str,
}

/// What most rows have in common.
const SCRIPT: Row = Row {
    id: "",
    class: Class::Filesystem,
    asker: Asker::Script,
    by: By::Nothing,
    default: Prompt,
    audit: Always,
    privacy: Privacy::Low,
    consent: true,
    domains: &[Sandbox, Ci],
    description: "",
    remediation: "",
};
const OWN: Row = Row { asker: Asker::Skill, domains: &[Host, Ci], ..SCRIPT };

macro_rules! capabilities {
    ($($name:ident $row:expr,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(try_from = "String")]
        pub enum Capability { $($name),* }

        impl Capability {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub(crate) fn row(self) -> &'static Row {
                match self { $(Self::$name => &$row),* }
            }
        }
    };
}

capabilities! {
    ProjectRead Row {
        id: "filesystem.project.read",
        default: Effect::Audit,
        consent: false,
        description: "Read the project's files, but for its secrets",
        remediation: "Run it in a project that does not hold your home folder, \
                      or open single paths with filesystem.home.read",
        ..SCRIPT
    },
    ProjectWrite Row {
        id: "filesystem.project.write",
        description: "Change the project's files, but for .git, hosts' settings, skills and Skillhold's own",
        remediation: "Commit your work before you let a script change it",
        ..SCRIPT
    },
    HomeRead Row {
        id: "filesystem.home.read",
        by: By::Path,
        default: Deny,
        privacy: Privacy::Medium,
        description: "Read a file or folder in your home folder, or elsewhere outside the project",
        remediation: "Copy the file into the project, or grant its path alone",
        ..SCRIPT
    },
    NetworkConnect Row {
        id: "network.connect",
        class: Class::Network,
        by: By::Host,
        privacy: Privacy::Medium,
        description: "Connect to a host, and send it whatever the script can read",
        remediation: "Grant each host that you trust with the project's files",
        ..SCRIPT
    },
    EnvRead Row {
        id: "identity.env.read",
        class: Class::Identity,
        by: By::Variable,
        privacy: Privacy::Medium,
        description: "Read an environment variable",
        remediation: "Grant each variable that the script needs by its name",
        ..SCRIPT
    },
    SecretsRead Row {
        id: "identity.secrets.read",
        class: Class::Identity,
        privacy: Privacy::High,
        description: "Read the project's .env files, keys, .git/config and hosts' MCP settings",
        remediation: "Rather hand over one key, with identity.env.read",
        ..SCRIPT
    },
    SocketConnect Row {
        id: "ipc.socket.connect",
        class: Class::Ipc,
        by: By::Path,
        default: Deny,
        privacy: Privacy::Medium,
        description: "Connect to a Unix socket, whose server acts outside the sandbox",
        remediation: "Grant one socket by its path, if you trust the script with all that its server can do",
        ..SCRIPT
    },
    ProcessInspect Row {
        id: "diagnostics.process.inspect",
        class: Class::Diagnostics,
        default: Deny,
        description: "List this machine's processes and their command lines",
        remediation: "Grant it only if no command line here holds a secret",
        ..SCRIPT
    },
    Desktop Row {
        id: "browser.desktop.use",
        class: Class::Browser,
        default: Deny,
        privacy: Privacy::High,
        domains: &[Sandbox],
        description: "Use your desktop and its browser, which can do all that you can",
        remediation: "Let the script write a file, and open that yourself",
        ..SCRIPT
    },
    ExceedLimits Row {
        id: "power.limits.exceed",
        class: Class::Power,
        description: "Run past 10 minutes, 4 GiB of memory or 1,024 processes and threads",
        remediation: "Give the script less work at a time, or lift the limits",
        ..SCRIPT
    },
    UnpackArchive Row {
        id: "parser.archive.unpack",
        class: Class::Parser,
        asker: Asker::Source,
        by: By::Source,
        default: Allow,
        audit: OnDeny,
        consent: false,
        description: "Unpack an archive of skills",
        remediation: "Install from a folder or a git repository, or allow this source in your policy.toml",
        ..OWN
    },
    Install Row {
        id: "update.skill.install",
        class: Class::Update,
        by: By::Source,
        default: Allow,
        audit: OnDeny,
        consent: false,
        description: "Install a skill, and let agents use it",
        remediation: "Take the skill from a source that the policy allows",
        ..OWN
    },
    PromoteRevision Row {
        id: "update.revision.promote",
        class: Class::Update,
        asker: Asker::Skillhold,
        privacy: Privacy::None,
        description: "Let `evolve step` promote a presentation change that has passed its gates",
        remediation: "Decide yourself with `skillhold evolve decide`, or allow it by a rule in your policy.toml",
        ..OWN
    },
    RecordUsage Row {
        id: "telemetry.usage.record",
        class: Class::Telemetry,
        asker: Asker::Skillhold,
        audit: Never,
        privacy: Privacy::Sealed,
        description: "Keep the text of requests to the router, on this machine",
        remediation: "Allow it by a rule in your policy.toml; a search never stops to ask",
        ..OWN
    },
    ModelCall Row {
        id: "ai.model.call",
        class: Class::Ai,
        privacy: Privacy::Medium,
        consent: false,
        description: "Send requests to your own model, at your cost",
        remediation: "`skillhold verify` without `--live` asks no model",
        ..OWN
    },
    ChangeGrants Row {
        id: "policy.grant.change",
        class: Class::Policy,
        privacy: Privacy::None,
        description: "Give a skill a grant",
        remediation: "Run the command yourself, at a terminal, or write a rule in your policy.toml",
        ..OWN
    },
    NoSandbox Row {
        id: "developer.sandbox.disable",
        class: Class::Developer,
        asker: Asker::Script,
        default: Deny,
        description: "Run a script with no sandbox, and so with all your rights",
        remediation: "Rather grant what the script needs",
        ..OWN
    },
}

impl Capability {
    pub fn id(self) -> &'static str {
        self.row().id
    }

    pub fn class(self) -> Class {
        self.row().class
    }

    /// Whether it is a script's, which a skill can ask for and be granted.
    pub fn is_grantable(self) -> bool {
        self.row().asker == Asker::Script
    }

    /// Whether a sandbox enforces it.
    pub fn is_of_the_sandbox(self) -> bool {
        self.row().domains.contains(&Sandbox)
    }

    /// What to call its scope in a hint, if it has one.
    pub(crate) fn placeholder(self) -> Option<&'static str> {
        match self.row().by {
            By::Nothing | By::Source => None,
            By::Path => Some("PATH"),
            By::Host => Some("HOST"),
            By::Variable => Some("VARIABLE"),
        }
    }

    /// Those that `pattern` names: one by its id, a class as `network.*`, or all as `*`.
    pub fn matching(pattern: &str) -> Result<Vec<Self>, Error> {
        if let Some((id, scope)) = pattern.split_once(':') {
            let error = Error::new(Code::Usage, format!("`{pattern}` has a scope, which does not belong here"));
            return Err(error.hint(format!("give `{id}` alone; in a rule, add `scope = \"{scope}\"`")));
        }
        let pattern = pattern.trim().to_lowercase();
        let class = pattern.strip_suffix(".*").unwrap_or(&pattern);
        match serde_json::from_value::<Class>(class.into()) {
            _ if pattern == "*" => Ok(Self::ALL.to_vec()),
            Ok(class) => Ok(Self::ALL.iter().copied().filter(|one| one.class() == class).collect()),
            Err(_) => Ok(vec![pattern.parse()?]),
        }
    }
}

impl FromStr for Capability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let all = || Self::ALL.iter().copied();
        all().find(|one| one.id().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let hint = did_you_mean(text, all().map(Self::id));
            Error::new(Code::Usage, format!("nothing enforces a permission `{text}`"))
                .hint(hint.unwrap_or_else(|| "`skillhold permit list` shows those that there are".into()))
        })
    }
}

impl TryFrom<String> for Capability {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl Serialize for Capability {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}
