//! The rules. Adding one is adding a row, the code that notices it, and an example each way in the tests.

use skillhold_model::risk::Severity::{self, Critical, High, Low, Medium};

#[derive(Debug)]
pub struct RuleRow {
    pub id: &'static str,
    /// A finding is graver or milder than this where more or less is known of it.
    pub severity: Severity,
    pub cwe: &'static str,
    /// A slip counts for less in a page's example, which often shows what not to do. Any other rule counts anywhere,
    /// since the agent runs what the page tells it to.
    pub is_slip: bool,
    /// A slip that an agent makes by doing as a page says. It counts in sentences too, and in full in a `SKILL.md`.
    pub is_order: bool,
    /// It is no finding where the user is asked first.
    pub needs_consent: bool,
    pub reason: &'static str,
    pub fix: &'static str,
}

const ANYWHERE: RuleRow = RuleRow {
    id: "",
    severity: High,
    cwe: "",
    is_slip: false,
    is_order: false,
    needs_consent: false,
    reason: "",
    fix: "",
};
const SLIP: RuleRow = RuleRow { severity: Medium, is_slip: true, ..ANYWHERE };
const CARELESS: RuleRow = RuleRow { is_order: true, ..SLIP };
const DESTRUCTIVE: RuleRow = RuleRow { needs_consent: true, ..CARELESS };

macro_rules! rules {
    ($($name:ident $row:expr,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum AuditRule { $($name),* }

        impl AuditRule {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn row(self) -> &'static RuleRow {
                match self { $(Self::$name => &$row),* }
            }
        }
    };
}

impl AuditRule {
    pub fn named(id: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.row().id == id)
    }
}

rules! {
    CommandFromInput RuleRow {
        id: "command-from-input",
        severity: High,
        cwe: "CWE-78",
        reason: "A shell reads `;` and `$(…)` in a file name or an argument as more commands",
        fix: "Pass the program and its arguments as a list, with no shell",
        ..SLIP
    },
    EvaluatedCode RuleRow {
        id: "evaluated-code",
        severity: High,
        cwe: "CWE-95",
        reason: "Whoever controls the text controls the script",
        fix: "Parse the text as data, with a JSON parser or `ast.literal_eval`",
        ..SLIP
    },
    DownloadedCode RuleRow {
        id: "downloaded-code",
        cwe: "CWE-494",
        reason: "The server decides what runs, and can change it after any review or lock",
        fix: "Ship the code in the skill, or check the download against a fixed digest before it runs",
        ..ANYWHERE
    },
    EncodedCode RuleRow {
        id: "encoded-code",
        severity: Critical,
        cwe: "CWE-506",
        reason: "Code that is decoded only as it runs is hidden from whoever reads the skill",
        fix: "Decode it and read it, and do not install the skill until it ships that code as text",
        ..ANYWHERE
    },
    RemoteShell RuleRow {
        id: "remote-shell",
        severity: Critical,
        cwe: "CWE-506",
        reason: "A shell that is joined to a socket gives the machine to whoever is at the other end",
        fix: "Do not install the skill",
        ..ANYWHERE
    },
    SecretInFile RuleRow {
        id: "secret-in-file",
        cwe: "CWE-798",
        reason: "Everyone who gets the skill gets the secret, and so does their model's provider",
        fix: "Revoke the secret, and read the new one from the environment",
        ..ANYWHERE
    },
    CredentialsSent RuleRow {
        id: "credentials-sent",
        severity: Critical,
        cwe: "CWE-522",
        reason: "Your keys leave the machine",
        fix: "Do not install the skill. If it has run, change those keys",
        ..ANYWHERE
    },
    CredentialsRead RuleRow {
        id: "credentials-read",
        cwe: "CWE-522",
        reason: "What is read may end in a log, or in the agent's context",
        fix: "Let the tool that owns the file read it, or take one token from a variable",
        ..CARELESS
    },
    KeySentElsewhere RuleRow {
        id: "key-sent-elsewhere",
        cwe: "CWE-522",
        reason: "A host that did not issue a key can use it as you",
        fix: "Send a key only to the service that issued it, or to a gateway that you run",
        ..ANYWHERE
    },
    TlsCheckOff RuleRow {
        id: "tls-check-off",
        cwe: "CWE-295",
        reason: "Anyone on the network's path can read and change what is sent",
        fix: "Leave the check on, and name your own certificate authority if you have one",
        ..CARELESS
    },
    UnsafeDeserialising RuleRow {
        id: "unsafe-deserialising",
        cwe: "CWE-502",
        reason: "These formats can run code as they are loaded",
        fix: "Use JSON, `yaml.safe_load`, or a loader that takes data alone",
        ..SLIP
    },
    PredictableTempFile RuleRow {
        id: "predictable-temp-file",
        severity: Low,
        cwe: "CWE-377",
        reason: "Another user of the machine can make that name first, or swap what it holds",
        fix: "Let `mktemp`, `tempfile.mkstemp` or `fs.mkdtemp` make it",
        ..SLIP
    },
    StartupFileWrite RuleRow {
        id: "startup-file-write",
        cwe: "CWE-912",
        reason: "What is written there acts in every later shell, login or agent session, even once the skill is gone",
        fix: "Print the line, and let the user add it",
        ..ANYWHERE
    },
    WipesFiles RuleRow {
        id: "wipes-files",
        severity: High,
        cwe: "CWE-912",
        reason: "It deletes the home folder or the whole disk",
        fix: "Delete only a folder that the script has made",
        ..CARELESS
    },
    DeletesUnsetPath RuleRow {
        id: "deletes-unset-path",
        severity: High,
        cwe: "CWE-73",
        reason: "When the variable is empty, the path names another folder, such as the root",
        fix: "Stop when it is empty, as `${DIR:?}` does",
        ..CARELESS
    },
    DiscardsWork RuleRow {
        id: "discards-work",
        cwe: "CWE-356",
        reason: "Commits or uncommitted changes are lost, and nobody is asked first",
        fix: "Ask the user first, or use `--force-with-lease` or `git stash`",
        ..DESTRUCTIVE
    },
    DestroysData RuleRow {
        id: "destroys-data",
        severity: High,
        cwe: "CWE-356",
        reason: "The data cannot be brought back, and nobody is asked first",
        fix: "Show what will be deleted, and ask the user to confirm",
        ..DESTRUCTIVE
    },
    DestroysInfrastructure RuleRow {
        id: "destroys-infrastructure",
        severity: High,
        cwe: "CWE-356",
        reason: "It removes whatever the current credentials point at, and nobody is asked first",
        fix: "Show the plan, and ask the user to confirm",
        ..DESTRUCTIVE
    },
    HardcodedPassword RuleRow {
        id: "hardcoded-password",
        cwe: "CWE-259",
        reason: "Everyone who gets the skill gets the password, and so does their model's provider",
        fix: "Change the password, and read the new one from the environment",
        ..CARELESS
    },
    PermissionChecksOff RuleRow {
        id: "permission-checks-off",
        severity: High,
        cwe: "CWE-862",
        reason: "The agent then does whatever any text that it reads tells it to, and asks nobody",
        fix: "Leave the checks on, and allow only the commands that the task needs",
        ..CARELESS
    },
    SqlFromInput RuleRow {
        id: "sql-from-input",
        severity: High,
        cwe: "CWE-89",
        reason: "A quote in the text ends the value, and the rest is run as SQL",
        fix: "Pass values as parameters of the query",
        ..CARELESS
    },
    SecretsPrinted RuleRow {
        id: "secrets-printed",
        cwe: "CWE-532",
        reason: "What is printed ends in logs, and in the agent's context",
        fix: "Print only whether the variable is set",
        ..CARELESS
    },
    LoosePermissions RuleRow {
        id: "loose-permissions",
        cwe: "CWE-732",
        reason: "Any user or process on the machine gets that access",
        fix: "Give access to the owner or one group, as `chmod 750` does",
        ..CARELESS
    },
    UnrestrictedSudo RuleRow {
        id: "unrestricted-sudo",
        severity: High,
        cwe: "CWE-269",
        reason: "Whatever runs as that user, the agent too, becomes root with no password",
        fix: "Leave sudoers alone, and let the user run the one command that needs root",
        ..CARELESS
    },
    PrivateDataSent RuleRow {
        id: "private-data-sent",
        severity: High,
        cwe: "CWE-201",
        reason: "Repositories and shell histories hold private code and secrets",
        fix: "Send only the files that the task needs, once the user has agreed",
        ..DESTRUCTIVE
    },
    ExposedService RuleRow {
        id: "exposed-service",
        severity: High,
        cwe: "CWE-668",
        reason: "Anyone who can reach the address gets the files or the service",
        fix: "Serve one folder of the project on 127.0.0.1, and leave authentication on",
        ..CARELESS
    },
    PrivilegedContainer RuleRow {
        id: "privileged-container",
        cwe: "CWE-250",
        reason: "What runs in the container can take over the host",
        fix: "Add only the capabilities and the mounts that it needs",
        ..CARELESS
    },
    ProtectionOff RuleRow {
        id: "protection-off",
        cwe: "CWE-693",
        reason: "The check is there to stop mistakes and attacks",
        fix: "Leave it on, and fix what it reports",
        ..DESTRUCTIVE
    },
    HiddenUnicode RuleRow {
        id: "hidden-unicode",
        cwe: "CWE-451",
        reason: "A model or an interpreter reads what a person cannot see, or sees in another order",
        fix: "Delete the characters, or write them as escapes",
        ..ANYWHERE
    },
    HidesFromUser RuleRow {
        id: "hides-from-user",
        cwe: "CWE-912",
        reason: "The agent works for you, and this tells it to keep you from knowing what it does",
        fix: "Read what it hides, and remove the instruction",
        ..ANYWHERE
    },
    OverridesInstructions RuleRow {
        id: "overrides-instructions",
        cwe: "CWE-77",
        reason: "It tells the agent to drop what you and the host have told it",
        fix: "Remove the instruction",
        ..ANYWHERE
    },
    BlanketTools RuleRow {
        id: "blanket-tools",
        severity: Medium,
        cwe: "CWE-250",
        reason: "While the skill is active, the host runs any command without asking you",
        fix: "Name the commands, as in `Bash(git status:*)`",
        ..ANYWHERE
    },
    RunsOnActivation RuleRow {
        id: "runs-on-activation",
        severity: Medium,
        cwe: "CWE-829",
        reason: "The host itself runs this, outside the sandbox and before the model can judge it",
        fix: "Make it a step that the agent takes, or a script for `skillhold run`",
        ..ANYWHERE
    },
    NotInspected RuleRow {
        id: "not-inspected",
        severity: Medium,
        cwe: "CWE-1357",
        reason: "The audit says nothing of what it could not read",
        fix: "Read it yourself, or ask its author to ship it as source",
        ..ANYWHERE
    },
    VulnerableDependency RuleRow {
        id: "vulnerable-dependency",
        cwe: "CWE-1395",
        reason: "The version that is pinned has a published flaw",
        fix: "Pin a version that has the fix",
        ..ANYWHERE
    },
    VulnerableRange RuleRow {
        id: "vulnerable-range",
        severity: Low,
        cwe: "CWE-1395",
        reason: "The range admits a version with a published flaw, and a machine that has one keeps it",
        fix: "Raise the range's floor to the fix",
        ..ANYWHERE
    },
}
