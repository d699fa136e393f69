//! Which registry has a package, and how to sign in there, from npm's variables and `.npmrc` files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use skillhold_model::{Code, Error, Result, err, public_url};
use url::{Position, Url};

use crate::network::{is_secure, web_url};
use crate::source::RegistryPackage;
use crate::text_file::TextFile;
use crate::{Network, Scope, ScopeKind, as_written};

pub(super) const USUAL_HOST: &str = "registry.npmjs.org";
/// Whoever publishes a package there does not see the logins that are sent there.
const PUBLIC_HOSTS: [&str; 2] = [USUAL_HOST, "npm.pkg.github.com"];
const PREFIX: &str = "npm_config_";
const FILE: &str = ".npmrc";

/// It has no `Debug`, since it holds tokens.
pub(super) struct NpmSettings<'a> {
    /// The first that has a key decides.
    layers: Vec<Layer>,
    network: Network<'a>,
}

struct Layer {
    /// What to call it in an error.
    name: String,
    is_projects: bool,
    values: BTreeMap<String, String>,
}

/// A value as it is written, and where.
#[derive(Clone, Copy)]
struct Setting<'a> {
    key: &'a str,
    written: &'a str,
    layer: &'a Layer,
}

pub(super) struct NpmRegistry {
    /// It ends in a slash, and has no user or password.
    pub url: Url,
    /// Whether the user's own settings would have led to another.
    pub is_projects_choice: bool,
    /// The header for the user and the password that its URL had.
    own_login: Option<String>,
}

pub(super) struct Login {
    /// The value for `Authorization`.
    pub header: Option<String>,
    /// What to do if the server refuses.
    pub advice: String,
}

impl<'a> NpmSettings<'a> {
    /// In npm's order: the variables, then the project's file, the user's and the machine's.
    pub(super) fn read(scope: &Scope, network: Network<'a>) -> Result<Self> {
        let variables = network.variables().filter_map(|(name, value)| Some((key_of(name)?, value.to_owned())));
        let variables = Layer { name: "npm's variables".into(), is_projects: false, values: variables.collect() };
        let mut settings = Self { layers: vec![variables], network };
        let own = settings.path(scope, "userconfig")?.unwrap_or_else(|| scope.machine.home.join(FILE));
        settings.layers.push(settings.file(scope, &own)?);
        let in_prefix = settings.path(scope, "prefix")?.map(|prefix| prefix.join("etc/npmrc"));
        if let Some(machines) = settings.path(scope, "globalconfig")?.or(in_prefix) {
            settings.layers.push(settings.file(scope, &machines)?);
        }
        let projects = scope.project.join(FILE);
        if scope.kind == ScopeKind::Project && projects != own {
            settings.layers.insert(1, Layer { is_projects: true, ..settings.file(scope, &projects)? });
        }
        Ok(settings)
    }

    fn file(&self, scope: &Scope, path: &Path) -> Result<Layer> {
        let name = scope.show(path);
        // People switch the file off by naming the null device.
        let file = path.is_file().then(|| TextFile::read(&crate::real_path(path), name.clone(), Code::BadSettings));
        let file = file.transpose()?;
        let pairs = file.iter().flat_map(|file| pairs(file.text()));
        let values = pairs.map(|(key, value)| (self.expanded(&key).unwrap_or(key), value)).collect();
        Ok(Layer { name, is_projects: false, values })
    }

    fn path(&self, scope: &Scope, key: &str) -> Result<Option<PathBuf>> {
        let text = self.find(key, true).map(|setting| self.value(setting)).transpose()?;
        Ok(text.map(|text| as_written(&scope.project, &scope.machine.home, &text)))
    }

    fn find(&self, key: &str, with_projects: bool) -> Option<Setting<'_>> {
        let mut layers = self.layers.iter().filter(|layer| with_projects || !layer.is_projects);
        let found = layers.find_map(|layer| {
            let (key, written) = layer.values.get_key_value(key)?;
            Some(Setting { key, written, layer })
        });
        found.filter(|setting| !setting.written.is_empty())
    }

    fn value(&self, setting: Setting<'_>) -> Result<String> {
        if setting.layer.is_projects && setting.written.contains("${") && !self.may_read_variables(setting) {
            return Err(setting.fault(&format!("names a variable for a server that your own ~/{FILE} does not name")));
        }
        self.expanded(setting.written).map_err(|name| setting.fault(&format!("needs {name}, which is not set")))
    }

    /// A project's file may have come with a clone, and must not choose where the user's variables are sent.
    fn may_read_variables(&self, Setting { key, written, .. }: Setting<'_>) -> bool {
        let Some(place) = key.starts_with("//").then(|| format!("https:{key}")) else {
            // The whole URL is then the user's.
            return written.starts_with("${") && written.find('}') == Some(written.len() - 1);
        };
        let server = |url: &str| Some(web_url(url)?[Position::BeforeHost..Position::AfterPort].to_owned());
        let own = self.layers.iter().filter(|layer| !layer.is_projects).flat_map(|layer| &layer.values);
        let own =
            own.filter(|(key, _)| key.ends_with("registry")).filter_map(|(_, url)| server(&self.expanded(url).ok()?));
        own.chain(PUBLIC_HOSTS.map(String::from)).any(|own| Some(own) == server(&place))
    }

    /// `text` with a variable's value for each `${NAME}`, or the name of one that is not set. `${NAME?}` may be unset,
    /// and a backslash keeps the text as it is.
    fn expanded(&self, mut text: &str) -> Result<String, String> {
        let mut done = String::new();
        while let Some((before, (name, rest))) =
            text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let plain = before.trim_end_matches('\\');
            let backslashes = before.len() - plain.len();
            done += &format!("{plain}{}", "\\".repeat(backslashes / 2));
            match name.strip_suffix('?') {
                _ if backslashes % 2 == 1 => done += &format!("${{{name}}}"),
                Some(optional) => done += self.network.variable(optional).unwrap_or_default(),
                None => done += self.network.variable(name).ok_or(name)?,
            }
            text = rest;
        }
        Ok(done + text)
    }

    pub(super) fn registry_of(&self, package: &RegistryPackage) -> Result<NpmRegistry> {
        let mut url = self.registry_url(package, true)?;
        let is_projects_choice = !self.registry_url(package, false).is_ok_and(|own| own == url);
        let login = Vec::from_iter(percent_decode_str(&format!("{}:{}", url.username(), url.password().unwrap_or(""))));
        let own_login = (login != b":").then(|| format!("Basic {}", STANDARD.encode(login)));
        // Neither fails for a URL that has a host.
        _ = (url.set_username(""), url.set_password(None));
        Ok(NpmRegistry { url, is_projects_choice, own_login })
    }

    fn registry_url(&self, package: &RegistryPackage, with_projects: bool) -> Result<Url> {
        let of_scope =
            package.owner_and_name().0.and_then(|scope| self.find(&format!("{scope}:registry"), with_projects));
        let setting = of_scope.or_else(|| self.find("registry", with_projects)).filter(|_| package.instance.is_none());
        let set = setting.map(|setting| self.value(setting)).transpose()?;
        let text = set.or(package.instance.clone()).unwrap_or_else(|| format!("https://{USUAL_HOST}"));
        web_url(&format!("{}/", text.trim().trim_end_matches('/'))).ok_or_else(|| match setting {
            Some(setting) => setting.fault("is no http or https URL"),
            None => err!(BadSource, "{package} names no registry"),
        })
    }

    /// The login that is set for the longest start of `url`, or else the registry's if `url` is on the same server.
    pub(super) fn login_for(&self, url: &Url, registry: &NpmRegistry) -> Result<Login> {
        let is_beside = url.origin() == registry.url.origin();
        let mut places = places_of(url).chain(places_of(&registry.url).filter(|_| is_beside));
        let found = places.find_map(|place| self.login_at(&place).transpose());
        let in_url = registry.own_login.clone().filter(|_| is_beside).map(|header| Ok((header, "its URL".to_owned())));
        let login = match found.or(in_url) {
            Some(Ok((header, set_in))) => Login {
                header: Some(header),
                advice: format!("check that the login in {set_in} is valid, and may read it"),
            },
            // A public package needs no login, so a faulty one matters only once the server refuses.
            Some(Err(error)) => Login { header: None, advice: format!("no login was sent, since {}", error.message) },
            None => {
                let place = places_of(&registry.url).next().unwrap_or_default();
                Login {
                    header: None,
                    advice: format!("run `npm login`, or put `{place}:_authToken=TOKEN` in ~/{FILE}"),
                }
            }
        };
        // A login's key has no scheme, so a project's file could otherwise turn its encryption off.
        if login.header.is_some() && !is_secure(url) {
            let shown = public_url::of_download(url.as_str());
            return Err(
                err!(Usage, "{shown} would get your npm login unencrypted").hint("give the registry an https URL")
            );
        }
        Ok(login)
    }

    /// The header for `place`, and where it is set.
    fn login_at(&self, place: &str) -> Result<Option<(String, String)>> {
        let find = |name: &str| self.find(&format!("{place}:{name}"), true);
        let (scheme, setting, secret) = match (find("_authToken"), find("_auth"), find("username"), find("_password")) {
            (Some(token), ..) => ("Bearer", token, self.value(token)?),
            (_, Some(pair), ..) => ("Basic", pair, self.value(pair)?),
            (_, _, Some(user), Some(password)) => {
                let decoded = STANDARD.decode(self.value(password)?).map_err(|_| password.fault("is not base64"))?;
                ("Basic", password, STANDARD.encode([self.value(user)?.as_bytes(), b":", &decoded].concat()))
            }
            _ => return Ok(None),
        };
        let secret = secret.trim();
        if !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(setting.fault("holds a character that no token has"));
        }
        Ok((!secret.is_empty()).then(|| (format!("{scheme} {secret}"), setting.layer.name.clone())))
    }
}

impl Setting<'_> {
    /// The value is not repeated, since it may be a secret.
    fn fault(self, why: &str) -> Error {
        err!(BadSettings, "`{}` in {} {why}", self.key, self.layer.name)
    }
}

/// The key that the variable `name` sets.
fn key_of(name: &str) -> Option<String> {
    let (_, key) = name.split_at_checked(PREFIX.len()).filter(|(start, _)| start.eq_ignore_ascii_case(PREFIX))?;
    Some(if key.starts_with("//") { key.to_owned() } else { key.replace('_', "-").to_lowercase() })
}

/// Each start of `url` that a login can be set for, longest first: `//host/a/`, `//host/a`, `//host/`, `//host`.
fn places_of(url: &Url) -> impl Iterator<Item = String> {
    let whole = format!("//{}", &url[Position::BeforeHost..Position::AfterPath]);
    let shorter = |place: &String| {
        Some(place.strip_suffix('/').unwrap_or_else(|| place.trim_end_matches(|c| c != '/')).to_owned())
    };
    std::iter::successors(Some(whole), shorter).take_while(|place| place.len() > "//".len())
}

/// The keys and values above the first section. Libraries for INI end a key at a colon, which npm's keys have.
fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.starts_with([';', '#']));
    let lines = lines.take_while(|line| !(line.starts_with('[') && line.ends_with(']')));
    lines.filter_map(|line| line.split_once('=')).map(|(key, value)| (unquoted(key), unquoted(value)))
}

/// What is between quotes, or else what comes before a comment.
fn unquoted(text: &str) -> String {
    let text = text.trim();
    if let Some(inner) = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)) {
        return serde_json::from_str(text).unwrap_or_else(|_| inner.to_owned());
    }
    let mut value = String::new();
    let mut rest = text.chars().peekable();
    while let Some(next) = rest.next_if(|next| !";#".contains(*next)) {
        value.push(rest.next_if(|escaped| next == '\\' && "\\;#".contains(*escaped)).unwrap_or(next));
    }
    value.trim_end().to_owned()
}
