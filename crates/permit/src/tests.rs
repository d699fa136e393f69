//! The decision beside a plain model, which knows only small numbers and a list of cases.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use skillhold_model::{Code, Digest, Error, Origin, err};

use crate::{
    AccessRequest, Definition, Domain, Effect, Grant, Permission, PermissionKind, Policy, PolicyRule, RuleOwner,
    Subject, Verdict, decide,
};

const EFFECTS: [Effect; 4] = [Effect::Allow, Effect::Audit, Effect::Prompt, Effect::Deny];
/// The request is for the first.
const PERMISSIONS: [(&str, bool); 8] = [
    ("network.connect:api.example.com:443", true),
    ("network.connect:api.example.com", true),
    ("network.connect:*.example.com", true),
    ("network.connect", true),
    ("network.connect:api.example.com:80", false),
    ("network.connect:example.com", false),
    ("network.connect:*.api.example.com", false),
    ("identity.env.read", false),
];
/// The skill is from the first.
const SOURCES: [(&str, bool); 3] = [("acme/skills", true), ("github.com/acme", true), ("acme/skills-too", false)];
const INSTALLED: u8 = 0;
const EDITED: u8 = 1;

#[derive(Debug, Clone)]
struct PlainRule {
    effect: Effect,
    permission: (&'static str, bool),
    source: Option<(&'static str, bool)>,
    is_for_this_name: Option<bool>,
    digest: Option<u8>,
    is_the_users: bool,
}

#[derive(Debug, Clone)]
struct PlainGrant {
    permission: (&'static str, bool),
    digest: u8,
    is_for_this_project: Option<bool>,
    has_expired: Option<bool>,
}

#[derive(Debug, Clone)]
struct Case {
    default: Effect,
    needs_consent: bool,
    is_in_its_domain: bool,
    is_broken: bool,
    is_odd: bool,
    is_edited: bool,
    is_proven: bool,
    rules: Vec<PlainRule>,
    grants: Vec<PlainGrant>,
}

fn case() -> impl Strategy<Value = Case> {
    use proptest::bool::weighted;
    use proptest::collection::vec;
    use proptest::option;
    let rule = (
        select(&EFFECTS[..]),
        select(&PERMISSIONS[..]),
        option::of(select(&SOURCES[..])),
        option::of(weighted(0.8)),
        option::weighted(0.4, 0..3_u8),
        weighted(0.7),
    );
    let rule = rule.prop_map(|(effect, permission, source, is_for_this_name, digest, is_the_users)| PlainRule {
        effect,
        permission,
        source,
        is_for_this_name,
        digest,
        is_the_users,
    });
    let grant = (select(&PERMISSIONS[..]), 0..3_u8, option::of(weighted(0.7)), option::of(weighted(0.3)));
    let grant = grant.prop_map(|(permission, digest, is_for_this_project, has_expired)| PlainGrant {
        permission,
        digest,
        is_for_this_project,
        has_expired,
    });
    let flags = (weighted(0.5), weighted(0.95), weighted(0.03), weighted(0.1), weighted(0.3), weighted(0.7));
    (select(&EFFECTS[..]), flags, vec(rule, 0..6), vec(grant, 0..3)).prop_map(
        |(default, (needs_consent, is_in_its_domain, is_broken, is_odd, is_edited, is_proven), rules, grants)| Case {
            default,
            needs_consent,
            is_in_its_domain,
            is_broken,
            is_odd,
            is_edited,
            is_proven,
            rules,
            grants,
        },
    )
}

impl Case {
    fn digest(&self) -> u8 {
        if self.is_edited { EDITED } else { INSTALLED }
    }

    fn by_the_model(&self) -> Verdict {
        let fits = |rule: &&PlainRule| {
            rule.permission.1
                && rule.source.is_none_or(|(_, fits)| fits)
                && rule.is_for_this_name != Some(false)
                && rule.digest.is_none_or(|digest| digest == INSTALLED || digest == self.digest())
        };
        let is_trusted = |rule: &&PlainRule| match (rule.digest, rule.source) {
            _ if !rule.is_the_users => false,
            (Some(digest), _) => digest == self.digest(),
            (None, Some(_)) => self.is_proven && !self.is_edited,
            (None, None) => true,
        };
        let anyone_says = |effect| self.rules.iter().filter(fits).any(|rule| rule.effect == effect);
        let user_has_spoken = self.rules.iter().filter(fits).any(|rule| is_trusted(&rule));
        let is_granted = self.grants.iter().any(|grant| {
            grant.permission.1
                && grant.digest == self.digest()
                && grant.is_for_this_project != Some(false)
                && grant.has_expired != Some(true)
        });
        let ask = if self.needs_consent { Verdict::Consent } else { Verdict::Prompt };
        match () {
            () if self.is_broken || !self.is_in_its_domain || anyone_says(Effect::Deny) => Verdict::Deny,
            () if is_granted => Verdict::Allow,
            () if !user_has_spoken && (self.is_odd || self.default == Effect::Deny) => Verdict::Deny,
            () if anyone_says(Effect::Prompt) => ask,
            () if user_has_spoken => Verdict::Allow,
            () if self.default == Effect::Prompt || self.needs_consent => ask,
            () => Verdict::Allow,
        }
    }

    fn really(&self) -> crate::Decision {
        let permission = |(text, _): (&str, bool)| Permission::parse(text, &|path| path.into()).unwrap();
        let origin = |(text, _): (&str, bool)| Origin::new(text, |path| path.into());
        let digest = |n: u8| Digest::of([n]);
        let name = |is_this| if is_this { "this" } else { "other" };
        let second = |n| Timestamp::from_second(n).unwrap();

        let mut definition = Definition::built_in(PermissionKind::NetworkConnect);
        definition.default_decision = self.default;
        definition.requires_user_consent = self.needs_consent;
        let rules = self.rules.iter().map(|rule| PolicyRule {
            permission: permission(rule.permission),
            effect: rule.effect,
            source: rule.source.map(origin),
            skill: rule.is_for_this_name.map(|is_this| crate::SkillPattern::parse(name(is_this)).unwrap()),
            digest: rule.digest.map(digest),
            author: if rule.is_the_users { RuleOwner::User } else { RuleOwner::Project },
            place: String::new(),
        });
        let policy = Policy::with(definition, rules.collect(), self.is_broken.then(|| err!(BadPolicy, "")));
        let grants = self.grants.iter().map(|grant| Grant {
            id: None,
            skill: name(true).parse().unwrap(),
            digest: digest(grant.digest),
            project: grant.is_for_this_project.map(|is_this| skillhold_model::ProjectId(name(is_this).into())),
            permission: permission(grant.permission),
            written: None,
            at: second(0),
            once: false,
            expires: grant.has_expired.map(|has| second(if has { 10 } else { 11 })),
        });
        let subject = Subject {
            signature: None,
            findings: Vec::new(),
            name: name(true).parse().ok(),
            digest: Some(digest(self.digest())),
            drifted_from: self.is_edited.then(|| digest(INSTALLED)),
            origin: Some(origin(SOURCES[0]).join("weather")),
            is_proven: self.is_proven,
        };
        let request = AccessRequest {
            permission: &permission(PERMISSIONS[0]),
            subject: &subject,
            project: &skillhold_model::ProjectId(name(true).into()),
            folder: "",
            domain: if self.is_in_its_domain { Domain::Sandbox } else { Domain::Host },
            now: second(10),
            oddity: self.is_odd.then_some("odd"),
        };
        decide(&policy, &Vec::from_iter(grants), &request)
    }
}

fn seeded() -> Config {
    Config { cases: 10_000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_decision_is_the_plain_models_in_any_order_and_has_a_reason(mut case in case()) {
        let decision = case.really();
        prop_assert_eq!(decision.verdict, case.by_the_model());
        prop_assert!(!decision.reasons.is_empty());
        case.rules.reverse();
        prop_assert_eq!(case.really().verdict, decision.verdict);
    }

    #[test]
    fn a_projects_rules_never_loosen(mut case in case()) {
        let with = case.really().verdict;
        case.rules.retain(|rule| rule.is_the_users);
        prop_assert!(with >= case.really().verdict);
    }
}

fn rules_of(text: &str) -> Result<Vec<PolicyRule>, Error> {
    let mut policy = Policy::default();
    policy.add_rules("policy.toml", Ok(text.into()), RuleOwner::User, &|path| path.replace('~', "/home").into());
    policy.fault.map_or(Ok(policy.rules), Err)
}

#[test]
fn a_scope_is_read_however_it_is_written() {
    for (capability, scope, read) in [
        ("network.connect", "https://API.Example.com/", "api.example.com"),
        ("network.connect", "*.bücher.example:8443", "*.xn--bcher-kva.example:8443"),
        ("network.connect", "[::1]:80", "[::1]:80"),
        ("network.connect", "*", "*"),
        ("filesystem.home.read", "$HOME/notes/**", "/home/notes"),
        ("identity.env.read", " $AWS_* ", "AWS_*"),
    ] {
        let rules = rules_of(&format!(
            "\u{feff}[rule]\r\ncapability = '{capability}'\r\ndecision = 'Allow'\r\nscope = ['{scope}']\r\n"
        ));
        assert_eq!(rules.unwrap()[0].permission.to_string(), format!("{capability}:{read}"));
    }
}

#[test]
fn a_rule_that_could_mean_less_than_it_says_is_refused_with_its_line() {
    for (rule, line, cause) in [
        ("capability = 'network.conect'\ndecision = 'deny'", 2, "nothing enforces"),
        ("capability = 'network.connect'\ndecision = 'block'", 3, "no decision"),
        ("capability = 'network.connect'", 1, "no `decision`"),
        ("capability = 'network.connect'\ndecision = 'allow'\nhost = 'a.example'", 4, "`host` is not known"),
        ("capability = 'network.connect'\ndecision = 'allow'\nscope = 'a.example/path'", 4, "no host"),
        ("capability = 'network.connect'\ndecision = 'allow'\nscope = '*example.com'", 4, "no host"),
        ("capability = 'network.connect'\ndecision = 'allow'\nskill = 'a'", 1, "`source` or `digest`"),
        ("capability = 'network.connect'\ndecision = 'audit'\nskill = 'a'", 1, "`source` or `digest`"),
        ("capability = 'network.connect'\ndecision = 'allow'\nsource = ''", 4, "no source"),
        ("capability = 'filesystem.project.write'\ndecision = 'allow'\nscope = 'out'", 4, "takes no scope"),
        ("capability = 'filesystem.home.read'\ndecision = 'deny'\nscope = '~/*.pem'", 4, "no plain path"),
        ("capability = 'network.*'\ndecision = 'allow'", 1, "one permission"),
        ("capability = 'telemetry.usage.record'\ndecision = 'deny'\nskill = 'a'", 1, "never apply"),
        ("capability = 'identity.env.read:KEY'\ndecision = 'allow'", 2, "has a scope"),
        ("capability = network.connect", 2, "not valid TOML"),
    ] {
        let error = rules_of(&format!("[[rule]]\n{rule}\n")).unwrap_err();
        assert!(error.message.contains(cause) && error.line == Some(line) && error.hint.is_some(), "{rule}: {error:?}");
    }
    assert_eq!(rules_of("version = 2").unwrap_err().code, Code::NewerFormat);
}
