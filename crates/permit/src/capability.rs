//! The permissions that something enforces. Adding one is adding a row, and the code that asks for it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillhold_model::{Error, did_you_mean, err};

use self::Domain::{Ci, Host, Sandbox};
use self::Effect::{Allow, Deny, Prompt};
use self::LogMode::{Always, Never, OnDeny};

/// What a rule or a default says, mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Allow,
    /// Allow, and log it.
    Audit,
    Prompt,
    Deny,
}

/// Which decisions are logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogMode {
    Always,
    OnDeny,
    OnUse,
    Never,
}

/// The higher it is, the less the log keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Privacy {
    None,
    Low,
    Medium,
    High,
    Sealed,
}

/// Where a permission would be held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    Sandbox,
    Host,
    Ci,
}

skillhold_model::shown_as_in_json!(Effect, LogMode, Privacy, Domain, PermissionClass);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionClass {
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
pub(crate) enum ScopeType {
    Nothing,
    Path,
    Host,
    Variable,
    Source,
}

/// Who asks for a permission, and so what a rule about it can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Requester {
    Skillhold,
    /// Skillhold, before it knows which skills a source has.
    Source,
    /// Skillhold, about one skill.
    Skill,
    /// A skill's script. Only these can be granted.
    Script,
}

#[derive(Debug)]
pub(crate) struct PermissionRow {
    pub id: &'static str,
    pub class: PermissionClass,
    pub asker: Requester,
    pub by: ScopeType,
    pub default: Effect,
    pub audit: LogMode,
    pub privacy: Privacy,
    pub consent: bool,
    pub domains: &'static [Domain],
    pub description: &'static str,
    pub remediation: &'static str,
}

/// What most rows have in common.
const SCRIPT: PermissionRow = PermissionRow {
    id: "",
    class: PermissionClass::Filesystem,
    asker: Requester::Script,
    by: ScopeType::Nothing,
    default: Prompt,
    audit: Always,
    privacy: Privacy::Low,
    consent: true,
    domains: &[Sandbox, Ci],
    description: "",
    remediation: "",
};
const OWN: PermissionRow = PermissionRow { asker: Requester::Skill, domains: &[Host, Ci], ..SCRIPT };

macro_rules! capabilities {
    ($($name:ident $row:expr,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum PermissionKind { $($name),* }

        impl PermissionKind {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub(crate) fn row(self) -> &'static PermissionRow {
                match self { $(Self::$name => &$row),* }
            }
        }
    };
}

capabilities! {
    ProjectRead PermissionRow {
        id: "filesystem.project.read",
        default: Effect::Audit,
        consent: false,
        description: "Read the project's files, but for its secrets",
        remediation: "Run it in a project that does not hold your home folder, \
                      or open single paths with filesystem.home.read",
        ..SCRIPT
    },
    ProjectWrite PermissionRow {
        id: "filesystem.project.write",
        description: "Change the project's files, but for .git, hosts' settings, skills and Skillhold's own",
        remediation: "Grant it, and run the script again",
        ..SCRIPT
    },
    HomeRead PermissionRow {
        id: "filesystem.home.read",
        by: ScopeType::Path,
        default: Deny,
        privacy: Privacy::Medium,
        description: "Read a file or folder in your home folder, or elsewhere outside the project",
        remediation: "Copy the file into the project, or grant its path alone",
        ..SCRIPT
    },
    HomeWrite PermissionRow {
        id: "filesystem.home.write",
        by: ScopeType::Path,
        default: Deny,
        privacy: Privacy::Medium,
        description: "Read and change a file or folder outside the project, with no undo",
        remediation: "Have the script write to the project, or grant that path if no program runs what is in it",
        ..SCRIPT
    },
    NetworkConnect PermissionRow {
        id: "network.connect",
        class: PermissionClass::Network,
        by: ScopeType::Host,
        privacy: Privacy::Medium,
        description: "Connect to a host, and send it whatever the script can read",
        remediation: "Grant each host that you trust with the project's files",
        ..SCRIPT
    },
    NetworkListen PermissionRow {
        id: "network.listen",
        class: PermissionClass::Network,
        description: "Serve on this machine's loopback, and keep running after the call",
        remediation: "Any program here can reach such a server; `skillhold run --stop` ends it",
        ..SCRIPT
    },
    SearchRegistry PermissionRow {
        id: "network.registry.search",
        class: PermissionClass::Network,
        asker: Requester::Source,
        by: ScopeType::Source,
        default: Allow,
        audit: OnDeny,
        consent: false,
        description: "Let `discover` ask a registry, which is sent the words of the request",
        remediation: "Pick a registry that the policy allows with `--registry`",
        ..OWN
    },
    EnvRead PermissionRow {
        id: "identity.env.read",
        class: PermissionClass::Identity,
        by: ScopeType::Variable,
        privacy: Privacy::Medium,
        description: "Read an environment variable",
        remediation: "Grant each variable that the script needs by its name",
        ..SCRIPT
    },
    SecretsRead PermissionRow {
        id: "identity.secrets.read",
        class: PermissionClass::Identity,
        privacy: Privacy::High,
        description: "Read the project's .env files, keys, .git/config and hosts' MCP settings",
        remediation: "Rather hand over one key, with identity.env.read",
        ..SCRIPT
    },
    SocketConnect PermissionRow {
        id: "ipc.socket.connect",
        class: PermissionClass::Ipc,
        by: ScopeType::Path,
        default: Deny,
        privacy: Privacy::Medium,
        description: "Connect to a Unix socket, whose server acts outside the sandbox",
        remediation: "Grant one socket by its path, if you trust the script with all that its server can do",
        ..SCRIPT
    },
    ProcessInspect PermissionRow {
        id: "diagnostics.process.inspect",
        class: PermissionClass::Diagnostics,
        default: Deny,
        description: "List this machine's processes and their command lines",
        remediation: "Grant it only if no command line here holds a secret",
        ..SCRIPT
    },
    Desktop PermissionRow {
        id: "browser.desktop.use",
        class: PermissionClass::Browser,
        default: Deny,
        privacy: Privacy::High,
        domains: &[Sandbox],
        description: "Use your desktop and its browser, which can do all that you can",
        remediation: "Let the script write a file, and open that yourself",
        ..SCRIPT
    },
    ExceedLimits PermissionRow {
        id: "power.limits.exceed",
        class: PermissionClass::Power,
        description: "Run past 10 minutes, 4 GiB of memory or 1,024 processes and threads",
        remediation: "Give the script less work at a time, or lift the limits",
        ..SCRIPT
    },
    UnpackArchive PermissionRow {
        id: "parser.archive.unpack",
        class: PermissionClass::Parser,
        asker: Requester::Source,
        by: ScopeType::Source,
        default: Allow,
        audit: OnDeny,
        consent: false,
        description: "Unpack an archive of skills",
        remediation: "Install from a folder or a git repository, or allow this source in your policy.toml",
        ..OWN
    },
    Install PermissionRow {
        id: "update.skill.install",
        class: PermissionClass::Update,
        by: ScopeType::Source,
        default: Allow,
        audit: OnDeny,
        consent: false,
        description: "Install a skill, and let agents use it",
        remediation: "Take the skill from a source that the policy allows",
        ..OWN
    },
    PromoteRevision PermissionRow {
        id: "update.revision.promote",
        class: PermissionClass::Update,
        asker: Requester::Skillhold,
        privacy: Privacy::None,
        description: "Let `evolve step` promote a presentation change that has passed its gates",
        remediation: "Decide yourself with `skillhold evolve decide`, or allow it by a rule in your policy.toml",
        ..OWN
    },
    RecordUsage PermissionRow {
        id: "telemetry.usage.record",
        class: PermissionClass::Telemetry,
        asker: Requester::Skillhold,
        audit: Never,
        privacy: Privacy::Sealed,
        description: "Keep the text of requests to the router, on this machine",
        remediation: "Allow it by a rule in your policy.toml; a search never stops to ask",
        ..OWN
    },
    ModelCall PermissionRow {
        id: "ai.model.call",
        class: PermissionClass::Ai,
        privacy: Privacy::Medium,
        consent: false,
        description: "Send requests to your own model, at your cost",
        remediation: "Without `verify --live` or `teach --generate`, Skillhold asks no model",
        ..OWN
    },
    ChangeGrants PermissionRow {
        id: "policy.grant.change",
        class: PermissionClass::Policy,
        privacy: Privacy::None,
        description: "Give a skill a grant",
        remediation: "Run the command yourself, at a terminal, or write a rule in your policy.toml",
        ..OWN
    },
    NoSandbox PermissionRow {
        id: "developer.sandbox.disable",
        class: PermissionClass::Developer,
        asker: Requester::Script,
        default: Deny,
        description: "Run a script with no sandbox, and so with all your rights",
        remediation: "Rather grant what the script needs",
        ..OWN
    },
}

impl PermissionKind {
    pub fn id(self) -> &'static str {
        self.row().id
    }

    pub fn class(self) -> PermissionClass {
        self.row().class
    }

    /// Whether it is a script's, which a skill can ask for and be granted.
    pub fn is_grantable(self) -> bool {
        self.row().asker == Requester::Script
    }

    /// Whether a sandbox enforces it.
    pub fn is_of_the_sandbox(self) -> bool {
        self.row().domains.contains(&Sandbox)
    }

    /// What to call its scope in a hint, if it has one.
    pub(crate) fn placeholder(self) -> Option<&'static str> {
        match self.row().by {
            ScopeType::Nothing | ScopeType::Source => None,
            ScopeType::Path => Some("PATH"),
            ScopeType::Host => Some("HOST"),
            ScopeType::Variable => Some("VARIABLE"),
        }
    }

    /// Those that `pattern` names: one by its id, a class as `network.*`, or all as `*`.
    pub fn matching(pattern: &str) -> Result<Vec<Self>, Error> {
        if let Some((id, scope)) = pattern.split_once(':') {
            let error = err!(Usage, "`{pattern}` has a scope, which does not belong here");
            return Err(error.hint(format!("give `{id}` alone; in a rule, add `scope = \"{scope}\"`")));
        }
        let pattern = pattern.trim().to_lowercase();
        let class = pattern.strip_suffix(".*").unwrap_or(&pattern);
        match serde_json::from_value::<PermissionClass>(class.into()) {
            _ if pattern == "*" => Ok(Self::ALL.to_vec()),
            Ok(class) => Ok(Self::ALL.iter().copied().filter(|one| one.class() == class).collect()),
            Err(_) => Ok(vec![pattern.parse()?]),
        }
    }
}

impl FromStr for PermissionKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let all = || Self::ALL.iter().copied();
        all().find(|one| one.id().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            let hint = did_you_mean(text, all().map(Self::id));
            err!(Usage, "nothing enforces a permission `{text}`")
                .hint(hint.unwrap_or_else(|| "`skillhold permit list` shows those that there are".into()))
        })
    }
}

impl fmt::Display for PermissionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

skillhold_model::serde_as_string!(PermissionKind);
