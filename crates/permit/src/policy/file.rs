//! `policy.toml`, which people write. Each error names its line.

use skillhold_model::toml::{TomlReader, TomlSpan};
use skillhold_model::{Code, Origin, Result, err, json};
use toml_edit::{Item, Table, TableLike};

use super::signers::{Signers, fingerprint};
use super::threshold::Threshold;
use super::{Policy, PolicyRule, RuleOwner, SkillPattern};
use crate::capability::{Requester, ScopeType};
use crate::{Effect, LearningPolicy, PathResolver, Permission, PermissionKind, PermissionScope};

const FORMAT: i64 = 1;
const RULE_KEYS: [&str; 6] = ["capability", "decision", "source", "skill", "digest", "scope"];

/// A policy of the tables of the file `name` alone.
pub(super) fn read(name: &str, bytes: &[u8], author: RuleOwner, places: PathResolver<'_>) -> Result<Policy> {
    let text = json::decode(bytes, Code::BadPolicy)?;
    PolicyFile { reader: TomlReader { text: &text, name, code: Code::BadPolicy }, author, places }.read()
}

type ReadTable<F, T> = fn(&F, &dyn TableLike, TomlSpan) -> Result<T>;

struct PolicyFile<'a> {
    reader: TomlReader<'a>,
    author: RuleOwner,
    places: PathResolver<'a>,
}

impl PolicyFile<'_> {
    fn read(&self) -> Result<Policy> {
        let reader = self.reader;
        let document = self.reader.document(FORMAT)?;
        reader.known_keys(document.as_table(), &["version", "rule", "signer", "audit", "evolve"]).map_err(|error| {
            let is_loose = RULE_KEYS.iter().any(|key| document.contains_key(key));
            if is_loose { error.hint("put a `[[rule]]` line above each rule") } else { error }
        })?;
        let mut evolution = LearningPolicy::default();
        self.each(&document, "evolve", Self::evolution)?.into_iter().for_each(|own| evolution.add(own));
        Ok(Policy {
            evolution,
            rules: self.each(&document, "rule", Self::rule)?.concat(),
            signers: self.each(&document, "signer", Self::signers)?,
            thresholds: self.each(&document, "audit", Self::threshold)?,
            ..Policy::default()
        })
    }

    fn each<T>(&self, top: &Table, key: &str, read: ReadTable<Self, T>) -> Result<Vec<T>> {
        self.reader.tables(key, top.get(key))?.into_iter().map(|(table, span)| read(self, table, span)).collect()
    }

    fn source(&self, table: &dyn TableLike) -> Result<Option<Origin>> {
        table.get("source").map(|item| self.reader.text("source", item, |text| source(text, self.places))).transpose()
    }

    fn threshold(&self, table: &dyn TableLike, span: TomlSpan) -> Result<Threshold> {
        self.reader.known_keys(table, &["block", "source"])?;
        let block = table.get("block").ok_or_else(|| {
            self.reader.fault("this table has no `block`", span.clone()).hint(r#"add a line such as `block = "high"`"#)
        })?;
        let severity = self.reader.text("block", block, str::parse)?;
        Ok(Threshold { severity, source: self.source(table)?, author: self.author, place: self.place(span) })
    }

    fn evolution(&self, table: &dyn TableLike, _: TomlSpan) -> Result<LearningPolicy> {
        const USERS_OWN: [&str; 4] = ["keep_days", "window_days", "live", "least_consumers"];
        let reader = self.reader;
        reader.known_keys(table, &[&USERS_OWN[..], &["guardrails", "out_of_scope"]].concat())?;
        if self.author == RuleOwner::Project
            && let Some((key, item)) = USERS_OWN.iter().find_map(|key| Some((key, table.get(key)?)))
        {
            let fault = reader.fault(format!("`{key}` is each user's to set"), item.span());
            return Err(fault.hint("move it to your own policy.toml"));
        }
        let count = |key, unit: &str| {
            let read = |item: &Item| {
                let count =
                    item.as_integer().ok_or_else(|| reader.expected(key, &format!("a number of {unit}"), item))?;
                count.try_into().map_err(|_| reader.fault(format!("`{key}` cannot be {count} {unit}"), item.span()))
            };
            table.get(key).map(read).transpose()
        };
        let texts =
            |key| table.get(key).map_or(Ok(Vec::new()), |item| reader.texts(key, item, |text| Ok(text.to_owned())));
        let place = self.place(table.get("guardrails").and_then(Item::span));
        Ok(LearningPolicy {
            keep_days: count("keep_days", "days")?,
            window_days: count("window_days", "days")?,
            least_consumers: count("least_consumers", "tokens")?,
            goes_live: table.get("live").map_or(Ok(false), |item| reader.flag("live", item))?,
            out_of_scope: texts("out_of_scope")?,
            guardrails: texts("guardrails")?.into_iter().map(|text| (text, place.clone())).collect(),
        })
    }

    fn place(&self, span: TomlSpan) -> String {
        format!("{}, line {}", self.reader.name, self.reader.line(span).unwrap_or(1))
    }

    fn signers(&self, table: &dyn TableLike, span: TomlSpan) -> Result<Signers> {
        let reader = self.reader;
        reader.known_keys(table, &["source", "keys"])?;
        let keys = table.get("keys").map(|item| reader.texts("keys", item, fingerprint)).transpose()?;
        let missing = || reader.fault("this signer has no `keys`", span.clone());
        let keys = keys.filter(|keys| !keys.is_empty());
        let keys = keys.ok_or_else(|| missing().hint(r#"add a line such as `keys = ["ssh-ed25519 AAAA…"]`"#))?;
        Ok(Signers { source: self.source(table)?, keys, file: reader.name.to_owned(), place: self.place(span) })
    }

    /// One table is a rule for each of its capabilities and scopes.
    fn rule(&self, table: &dyn TableLike, span: TomlSpan) -> Result<Vec<PolicyRule>> {
        let reader = self.reader;
        let places = self.places;
        let fault = |message: &str, hint: &str| reader.fault(message, span.clone()).hint(hint);
        let required = |key: &str, example: &str| {
            let missing = || fault(&format!("this rule has no `{key}`"), &format!("add a line such as `{example}`"));
            table.get(key).ok_or_else(missing)
        };
        reader.known_keys(table, &RULE_KEYS)?;
        let named = required("capability", r#"capability = "network.connect""#)?;
        let capabilities = reader.text("capability", named, PermissionKind::matching)?;
        let effect = reader.text("decision", required("decision", r#"decision = "deny""#)?, effect)?;
        let origin = self.source(table)?;
        if capabilities == [PermissionKind::SearchRegistry] {
            for (key, item) in ["source", "scope"].into_iter().filter_map(|key| Some((key, table.get(key)?))) {
                reader.texts(key, item, check_registry)?;
            }
        }
        let skill = table.get("skill").map(|item| reader.text("skill", item, SkillPattern::parse)).transpose()?;
        let digest =
            table.get("digest").map(|item| reader.text("digest", item, |text| text.trim().parse())).transpose()?;

        let author = self.author;
        let place = self.place(span.clone());
        let rule = |permission: Permission| PolicyRule {
            permission,
            effect,
            source: origin.clone(),
            skill: skill.clone(),
            digest,
            author,
            place: place.clone(),
        };
        let rules = match (capabilities.as_slice(), table.get("scope")) {
            (&[capability], Some(item)) if capability.row().by == ScopeType::Source && origin.is_none() => {
                let from =
                    |text: &str| Ok(PolicyRule { source: Some(source(text, places)?), ..rule(capability.into()) });
                reader.texts("scope", item, from)?
            }
            (&[capability], Some(item)) => reader.texts("scope", item, |text| {
                Ok(rule(Permission::new(capability, PermissionScope::parse(capability, text, places)?)))
            })?,
            (_, Some(_)) => return Err(fault("a `scope` needs a single permission", "write a rule for each")),
            (&[capability @ PermissionKind::HomeRead], None) if effect < Effect::Prompt => {
                vec![rule(Permission::new(capability, PermissionScope::Path(places("~"))))]
            }
            (all, None) => all.iter().map(|one| rule((*one).into())).collect(),
        };

        let loosens = author == RuleOwner::User && effect < Effect::Prompt;
        let is_pattern = named.as_str().is_some_and(|text| text.parse::<PermissionKind>().is_err());
        let least_asker = match (&skill, digest, &origin) {
            (None, None, None) => Requester::Skillhold,
            (None, None, Some(_)) => Requester::Source,
            _ => Requester::Skill,
        };
        if loosens && is_pattern {
            // It would take in whatever a later version adds.
            let message = format!("an `{effect}` rule must name one permission");
            Err(fault(&message, "`skillhold permit list` shows their ids"))
        } else if loosens && skill.is_some() && digest.is_none() && rules.iter().any(|rule| rule.source.is_none()) {
            let message = format!("an `{effect}` rule that names a skill must also give its `source` or `digest`");
            Err(fault(&message, "any repository can ship that name; `skillhold permit explain NAME` shows both"))
        } else if capabilities.iter().all(|one| one.row().asker < least_asker) {
            let message = "this permission is not decided for one skill, so the rule would never apply";
            Err(fault(message, "leave out what names one"))
        } else {
            Ok(rules)
        }
    }
}

fn effect(text: &str) -> Result<Effect> {
    serde_json::from_value(text.trim().to_lowercase().into())
        .map_err(|_| err!(BadPolicy, "`{text}` is no decision").hint("write allow, audit, prompt or deny"))
}

/// A mistyped name would read as an account on GitHub, and its rule would keep no request from anyone.
fn check_registry(text: &str) -> Result<()> {
    if text.contains(['.', '/', ':']) || matches!(text.trim().to_lowercase().as_str(), "clawhub" | "localhost") {
        return Ok(());
    }
    Err(err!(BadPolicy, "`{text}` is not a registry").hint("give `skills.sh`, `clawhub`, a URL, or github.com/OWNER"))
}

fn source(text: &str, places: PathResolver<'_>) -> Result<Origin> {
    let start = text.trim().trim_end_matches("/*");
    if start.is_empty() || start.contains('*') {
        let error = err!(BadPolicy, "`{text}` is no source");
        return Err(error.hint("give the start of one, such as github.com/acme, or leave the key out for all"));
    }
    // As `discover` calls it. It would else be an account on GitHub.
    Ok(Origin::new(if start.eq_ignore_ascii_case("clawhub") { "clawhub.ai" } else { start }, places))
}
