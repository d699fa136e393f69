//! The files that are known by their names to hold secrets. The sandbox hides them, and the audit follows them.

/// What a path's name says of the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecretFile {
    /// It is there to hold keys, tokens or passwords.
    Credentials,
    /// Variables for a project's programs, as in `.env`.
    Environment,
    /// It often holds a secret, and programs have ordinary reasons to use it too.
    Possible,
}

// In both tables a pattern is the end of a path, in lower case. One that ends in `/` is a folder and all that is in
// it, and a `*` at either end of a name stands for any text.

const CREDENTIALS: &[&str] = &[
    // Keys, and the system's and browsers' stores.
    ".ssh/",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    "*.ppk",
    ".gnupg/",
    ".password-store/",
    "*.kdbx",
    "sops/age/keys.txt",
    "etc/shadow",
    "keychains/",
    "login data",
    "logins.json",
    "wallet.dat",
    // Git and package registries.
    ".netrc",
    "_netrc",
    ".git-credentials",
    ".config/gh/hosts.yml",
    "~/.npmrc",
    ".pypirc",
    ".cargo/credentials*",
    ".gem/credentials",
    ".m2/settings.xml",
    ".docker/config.json",
    ".dockercfg",
    // Clouds.
    ".aws/",
    ".azure/",
    ".oci/",
    ".kube/",
    "kubeconfig",
    "kubeconfig.yaml",
    "kubeconfig.yml",
    "*.kubeconfig",
    "gcloud/credentials.db",
    "gcloud/access_tokens.db",
    "application_default_credentials.json",
    ".boto",
    ".s3cfg",
    "rclone.conf",
    ".databrickscfg",
    ".vault-token",
    ".terraformrc",
    "credentials.tfrc.json",
    // Databases and frameworks.
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    "master.key",
    // Agents.
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
];

#[rustfmt::skip]
const POSSIBLE: &[&str] = &[
    "*.key", "*.pem", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.keytab", "*.ovpn", "*.tfstate",
    "*.tfstate.backup", "terraform.tfstate*", "*.tfvars", "*.tfvars.json", "*.tfplan", ".npmrc", ".yarnrc",
    ".yarnrc.yml", "pip.conf", "nuget.config", ".bundle/config", "auth.json", "credentials.json", "token.json",
    "client_secret*", "service-account.json", "service_account.json", "serviceaccountkey.json", "secrets.json",
    "secrets.toml", "secrets.yaml", "secrets.yml", ".secrets", ".secrets/", ".vault_pass*", ".sentryclirc",
    "local.settings.json", ".claude/settings.local.json", "wp-config.php",
];

/// A name with one of these words is that of a file to copy and fill in, which is committed.
const TEMPLATE_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "schema"];
/// What is in `.ssh` or beside a key, and is no secret.
const PUBLIC: [&str; 4] = ["*.pub", "known_hosts", ".ssh/config", "authorized_keys"];
/// What people call a file that they keep out of git because of what it holds.
#[rustfmt::skip]
const PRIVATE_WORDS: [&str; 19] = [
    "apikey", "appsettings", "auth", "cookies", "credential", "credentials", "creds", "database", "key", "keys",
    "local", "override", "passwd", "password", "passwords", "secret", "secrets", "token", "tokens",
];

impl SecretFile {
    /// What the file at `path` is, if its name says. The parts of `path` are joined by `/`.
    pub fn at(path: &str) -> Option<Self> {
        let path = path.to_ascii_lowercase();
        let path = without_backup_suffix(&path);
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_among = |patterns: &[&str]| patterns.iter().any(|pattern| matches(pattern, path));
        let kind = if is_among(CREDENTIALS) {
            Self::Credentials
        } else if is_env_file(name) {
            Self::Environment
        } else if is_among(POSSIBLE) {
            Self::Possible
        } else {
            return None;
        };
        (!is_template(name) && !is_among(&PUBLIC)).then_some(kind)
    }
}

/// Whether a file called `name` is a `.env` file of any spelling, or an editor's copy of one, and no template.
pub fn is_env_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = without_backup_suffix(name.trim_matches('#'));
    let is_variant_of = |base: &str| {
        let rest = name.strip_prefix(base);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_', ' ']))
    };
    let is_named_so =
        name.ends_with(".env") || [".env", ".envrc", ".dev.vars", ".flaskenv"].into_iter().any(is_variant_of);
    is_named_so && !is_template(name)
}

/// Whether `name` suggests a secret. That is too little to act on, unless git also ignores the file.
pub fn sounds_private(name: &str) -> bool {
    words(name).any(|word| PRIVATE_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
}

fn is_template(name: &str) -> bool {
    // `example.com.key` is the key of a site.
    let words = words(name.trim_start_matches("example.com"));
    words.into_iter().any(|word| TEMPLATE_WORDS.contains(&word))
}

/// The path of which `path` is a backup, or `path` itself.
fn without_backup_suffix(path: &str) -> &str {
    let suffixes = ["~", ".bak", ".old", ".orig", ".save", ".swp"];
    suffixes.iter().find_map(|suffix| path.strip_suffix(suffix)).unwrap_or(path)
}

fn matches(pattern: &str, path: &str) -> bool {
    // Every file of a project comes here before each run, so the cheap tests go first.
    let Some(folder) = pattern.strip_suffix('/') else {
        let may_match = pattern.ends_with('*') || path.ends_with(pattern.strip_prefix('*').unwrap_or(pattern));
        return may_match && ends_with(pattern, path);
    };
    let folders = path.match_indices('/').filter_map(|(end, _)| path.get(..end));
    path.contains(folder) && folders.chain([path]).any(|ancestor| ends_with(folder, ancestor))
}

fn ends_with(pattern: &str, path: &str) -> bool {
    let mut names = path.rsplit('/');
    pattern.rsplit('/').all(|wanted| {
        names.next().is_some_and(|name| match (wanted.strip_prefix('*'), wanted.strip_suffix('*')) {
            (Some(end), _) => name.ends_with(end),
            (_, Some(start)) => name.starts_with(start),
            _ => name == wanted,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_in_any_folder_case_or_backup() {
        let credentials =
            ["~/.ssh/work", "deploy/ID_RSA", "a/.aws/credentials", ".kube/config", ".netrc.bak", "~/.npmrc"];
        let environments =
            [".env copy", "#.env#", "app/.env.local", ".env-production", ".env~", "prod.env", ".dev.vars.staging"];
        let possible = [".npmrc", "tls/server.key", "example.com.key", "infra/terraform.tfstate.1700.backup"];
        for (paths, kind) in [
            (&credentials[..], SecretFile::Credentials),
            (&environments, SecretFile::Environment),
            (&possible, SecretFile::Possible),
        ] {
            for path in paths {
                assert_eq!(SecretFile::at(path), Some(kind), "{path}");
            }
        }
    }

    #[test]
    fn templates_public_keys_and_look_alikes_are_no_secrets() {
        let paths = [".env.example", ".env-sample", "example.env", "~/.ssh/id_rsa.pub", ".ssh/known_hosts"];
        for path in paths.into_iter().chain([".environment", "env.py", "monkey", "my.aws/notes", "src/kube/config"]) {
            assert_eq!(SecretFile::at(path), None, "{path}");
        }
    }
}
