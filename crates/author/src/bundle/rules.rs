//! The rules that the contract only describes.

use std::collections::{BTreeSet, HashMap};

use skillhold_model::capability::{BUNDLE_FILE, Capability, CapabilityId, CapabilityStatus, Lineage, lookup_form};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, RelPath, did_you_mean};

use super::card::{self, CardFile};
use super::compile::{description, linked_file};
use super::{Bundle, BundleMember};
use crate::collisions;
use crate::finding::FileLine;
use crate::spec::{MOST_DESCRIPTION_CHARS, name_fault};
use crate::{CheckFinding, CheckRule};

/// Looking for a near name takes a pass over the bundle.
const MOST_SEARCHED: usize = 50;

/// The rules without which a bundle cannot be compiled.
pub(super) fn structure(bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
    let mut findings = unique(bundle);
    for member in bundle.members() {
        findings.extend(status(member));
        references(bundle, lineage, member, &mut findings);
        findings.extend(card_file(bundle, member));
        findings.extend(gate(member));
    }
    findings.extend(cycles(bundle, lineage));
    findings.extend(budget(bundle));
    findings.extend(entry_points(bundle));
    findings
}

/// The rules of good writing.
pub(super) fn writing(bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
    let each = bundle.each_active(|BundleMember { own, card, .. }| {
        let mut findings = Vec::from_iter(card.iter().flat_map(|card| card.check(&own.card)));
        for (card, link) in card.iter().flat_map(|card| card.outline.links.iter().map(move |link| (card, link))) {
            let is_sibling = card::sibling(link).is_some_and(|name| !lineage.resolve(name).is_empty());
            if !is_sibling && linked_file(bundle, link).is_none() {
                let place = FileLine(&own.card, card.lines.at(link.span.start));
                let message = format!("the link to `{}` leads nowhere", link.path);
                let hint = "link to another card as `SLUG.md`, or to a file of the bundle";
                findings.push(CheckRule::DeadLink.at(place, message, hint).warning());
            }
        }
        let error = bundle.tests(own).err();
        findings.extend(error.map(|error| CheckRule::Tests.of(&super::tests_file(&own.slug), error, "fix the file")));
        findings
    });
    let active = bundle.members().filter(|member| member.own.is_active());
    // Not the compiled description, whose wording all share.
    let own_words = |own: &Capability| {
        own.frontmatter.description.clone().unwrap_or_else(|| format!("{} {}", own.one_liner, own.intents.join(" ")))
    };
    let texts = Vec::from_iter(active.map(|member| (member, own_words(member.own))));
    let place = |member: &BundleMember<'_>| member.place(&["frontmatter", "description"]);
    let described = Vec::from_iter(texts.iter().map(|(one, text)| (place(one), one.own.slug.as_str(), text.as_str())));
    let alike = collisions::among(&described).into_iter().map(|finding| finding.warning());
    each.into_iter().flatten().chain(alike).chain(strays(bundle, lineage)).collect()
}

/// Cards and tests that nothing reads, as after a typo in a name.
fn strays(bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
    let linked = bundle.members().filter_map(|member| member.card).flat_map(CardFile::siblings);
    let linked = linked.map(|name| format!("cards/{name}.md"));
    let cards = BTreeSet::from_iter(bundle.capabilities.iter().map(|one| one.card.clone()).chain(linked));
    let files = |folder| bundle.tree.under(folder).map(|(path, _)| path).filter(|path| path.parts().count() == 2);
    let cards = files("cards").filter(|path| path.as_str().ends_with(".md") && !cards.contains(path.as_str()));
    let is_stray = |slug: &str| lineage.named(slug).is_none_or(|own| own.slug.as_str() != slug);
    let tests = files("tests").filter(|path| path.file_name().strip_suffix(".json").is_some_and(is_stray));
    let stray = |rule: CheckRule, path: &RelPath, what: &str, hint| {
        rule.at(FileLine(path.as_str(), 1), format!("no capability has {what}"), hint).warning()
    };
    let cards = cards.map(|path| stray(CheckRule::Card, path, "this card", "add one that does, or delete it"));
    cards.chain(tests.map(|path| stray(CheckRule::Tests, path, "these tests", "name the file by its slug"))).collect()
}

fn unique(bundle: &Bundle) -> Vec<CheckFinding> {
    let mut findings = Vec::new();
    let mut names = HashMap::new();
    let mut cards = HashMap::new();
    for member @ BundleMember { own, .. } in bundle.members() {
        let aliases =
            own.aliases.iter().enumerate().map(|(at, alias)| ("alias", alias.as_str(), member.item("aliases", at)));
        let fixed = [
            ("id", own.id.as_str(), member.place(&["capability_id"])),
            ("slug", own.slug.as_str(), member.place(&["slug"])),
        ];
        for (kind, name, place) in fixed.into_iter().chain(aliases) {
            let Some(form) = lookup_form(name) else {
                let message = format!("the alias `{name}` cannot be asked for");
                findings.push(CheckRule::Unique.at(place, message, "give it a letter or a digit, and no `..`"));
                continue;
            };
            // One capability may have a name twice, as `Old Name` and `old-name`.
            let (first, first_kind, line) = *names.entry(form).or_insert((member.at, kind, place.1));
            if first != member.at {
                let message = format!("the {kind} `{name}` is already the {first_kind} at line {line}");
                let hint = "change one of the two; each name leads to one capability";
                findings.push(CheckRule::Unique.at(place, message, hint));
            }
        }
        let place = member.place(&["card"]);
        if let Some(line) = own.is_active().then(|| cards.insert(&own.card, place.1)).flatten() {
            let message = format!("{} is already the card at line {line}", own.card);
            findings.push(CheckRule::Unique.at(place, message, "give each capability its own"));
        }
    }
    findings
}

fn status(member @ BundleMember { own, .. }: BundleMember<'_>) -> Vec<CheckFinding> {
    let status = own.status;
    let parts = BTreeSet::from_iter(&own.split_into).len();
    let keys = [
        ("merged_into", CapabilityStatus::Merged, own.merged_into.is_some()),
        ("split_into", CapabilityStatus::Split, parts > 0),
    ];
    let finding = |key, fault: String, hint: String| {
        CheckRule::Status.at(member.place(&[key]), format!("`{}` is {status}{fault}", own.slug), hint)
    };
    let mut findings = Vec::new();
    for (key, needs, is_given) in keys {
        if status == needs && !is_given {
            let hint = format!("name what it became in `{key}`, or deprecate it");
            findings.push(finding("status", format!(", and has no `{key}`"), hint));
        } else if status != needs && is_given {
            let hint = format!("set `status: {needs}`, or take `{key}` out");
            findings.push(finding(key, format!(", and has `{key}`"), hint));
        }
    }
    if status == CapabilityStatus::Split && parts == 1 {
        let hint = "name the other parts, or make it `merged`".into();
        findings.push(finding("split_into", " into one part".into(), hint).warning());
    }
    findings
}

fn references(bundle: &Bundle, lineage: &Lineage<'_>, member: BundleMember<'_>, findings: &mut Vec<CheckFinding>) {
    let own = member.own;
    let lists = [
        ("also_read", &*own.also_read),
        ("merged_into", own.merged_into.as_slice()),
        ("split_into", &own.split_into),
        ("supersedes", &own.supersedes),
    ];
    for (key, at, name) in
        lists.into_iter().flat_map(|(key, names)| names.iter().enumerate().map(move |(at, name)| (key, at, name)))
    {
        let fault = |why: &str, hint: &str| {
            CheckRule::Reference.at(member.item(key, at), format!("`{key}` names `{name}`, which {why}"), hint)
        };
        findings.extend(match (key, lineage.named(name)) {
            // It may be from before the bundle, or from another.
            ("supersedes", None) if name.parse::<CapabilityId>().is_ok() => None,
            ("also_read", None) if lineage.living(name).next().is_some() => None,
            (_, None) => {
                let all = bundle.capabilities.iter().filter(|_| findings.len() < MOST_SEARCHED);
                let is_id = name.starts_with("cap.");
                let near = did_you_mean(name, all.map(|one| if is_id { one.id.as_str() } else { one.slug.as_str() }));
                let hint = near.as_deref().unwrap_or("give the id or the slug of one");
                Some(fault("is no capability of this bundle", hint))
            }
            ("also_read" | "supersedes", Some(_)) if lineage.place(name) == Some(member.at) => {
                Some(fault("is the capability itself", "take it out"))
            }
            ("also_read", Some(other)) if own.is_active() && !other.is_active() => {
                let now = Some(some_of(lineage.living(name).map(|now| &now.slug), 5)).filter(|now| !now.is_empty());
                let hint = now.map_or("take it out".into(), |now| format!("name what it became: {now}"));
                Some(fault(&format!("is {}", other.status), &hint).warning())
            }
            ("supersedes", Some(other)) if other.is_active() => Some(fault(
                "is still active, so its id would lead to two capabilities",
                "deprecate that one, or take it out here",
            )),
            ("supersedes", Some(other)) if !other.became().is_empty() && !leads_to(lineage, other, own) => Some(fault(
                &format!("was {} into {}", other.status, some_of(other.became(), 3)),
                "take it out here, or change what it became",
            )),
            _ => None,
        });
    }
}

fn leads_to(lineage: &Lineage<'_>, old: &Capability, new: &Capability) -> bool {
    let is_direct = old.became().iter().any(|name| lineage.named(name).is_some_and(|next| next.id == new.id));
    is_direct || {
        let ends = lineage.resolve(old.id.as_str());
        lineage.resolve(new.id.as_str()).iter().all(|end| ends.contains(end))
    }
}

/// A depth-first search, with its own stack: a chain may be as long as the bundle.
fn cycles(bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
    let mut findings = Vec::new();
    let mut seen = BTreeSet::new();
    let mut open = BTreeSet::new();
    for start in bundle.members().filter(|member| !member.own.is_active()).map(|member| member.at) {
        let mut path = Vec::from_iter(seen.insert(start).then(|| (start, lineage.next(start))));
        while let Some((at, pending)) = path.last_mut() {
            open.insert(*at);
            match pending.pop() {
                Some(next) if seen.insert(next) => path.push((next, lineage.next(next))),
                Some(next) if open.contains(&next) && findings.len() < MOST_SEARCHED => {
                    let ring = path.iter().map(|(at, _)| *at).skip_while(|at| *at != next).chain([next]);
                    let ring = Vec::from_iter(ring.filter_map(|at| bundle.member(at)));
                    let slugs = Vec::from_iter(ring.iter().take(8).map(|member| member.own.slug.as_str())).join(" -> ");
                    let Some(first) = ring.first() else { continue };
                    let key = if first.own.status == CapabilityStatus::Merged { "merged_into" } else { "split_into" };
                    let message = format!("these lead to each other in a cycle: {slugs}");
                    let hint = "make one of them active, or lead it to one that is";
                    findings.push(CheckRule::Cycle.at(first.place(&[key]), message, hint));
                }
                Some(_) => {}
                None => {
                    open.remove(at);
                    path.pop();
                }
            }
        }
    }
    findings
}

fn card_file(bundle: &Bundle, member: BundleMember<'_>) -> Option<CheckFinding> {
    let path = &member.own.card;
    match bundle.cards.get(member.at)?.as_ref()? {
        Err(error) if error.code == Code::NotFound => {
            Some(CheckRule::Card.at(member.place(&["card"]), &error.message, "write the card, or name its file here"))
        }
        Err(error) => Some(CheckRule::Card.of(path, error.clone(), "fix the file")),
        Ok(card) if card.has_frontmatter() => {
            let hint = format!("move it to `frontmatter` in {BUNDLE_FILE}");
            Some(CheckRule::Card.at(FileLine(path, 1), "a card has no frontmatter", hint))
        }
        Ok(card) => {
            // In Markdown, a line of `=` alone may only underline a heading.
            let line = card.saved.conflict_line().filter(|_| card.text().contains("\n>>>>>>>"))?;
            Some(CheckRule::Card.of(path, Error::conflict_markers(Code::BadBundle, line), "fix the file"))
        }
    }
}

fn gate(member @ BundleMember { own, .. }: BundleMember<'_>) -> Option<CheckFinding> {
    let lacks = own.promotion.as_ref().filter(|_| own.is_promoted())?.gate.lacks()?;
    let message = format!("`{}` has not passed the gate for a skill of its own: it lacks {lacks}", own.slug);
    let hint = "answer each in `gate` where it is true, or keep `destination: router`";
    Some(CheckRule::Gate.at(member.place(&["promotion", "destination"]), message, hint))
}

fn budget(bundle: &Bundle) -> Option<CheckFinding> {
    let mut promoted = Vec::from_iter(bundle.members().filter(|member| member.own.is_promoted()));
    promoted.sort_by_key(|member| member.own.importance);
    let budget = bundle.header.budget;
    let losers = promoted.get(budget.saturating_sub(1)..)?;
    let count = promoted.len();
    let message =
        format!("the router and {count} promoted are {} entry points, and `promotion_budget` is {budget}", count + 1);
    let slugs = some_of(losers.iter().map(|member| &member.own.slug), 5);
    let hint = format!("raise the budget, or demote the least important: {slugs}");
    Some(CheckRule::Budget.at(losers.first()?.place(&["promotion", "destination"]), message, hint))
}

fn entry_points(bundle: &Bundle) -> Vec<CheckFinding> {
    let too_long = |place, text: &str| {
        let length = text.chars().count();
        let message = format!("the description has {length} characters, and the limit is 1,024");
        (length > MOST_DESCRIPTION_CHARS)
            .then(|| CheckRule::Entry.at(place, message, "say only what it covers and when to use it"))
    };
    let mut findings =
        Vec::from_iter(too_long(bundle.place(&["entry", "description"]), &bundle.header.entry.description));
    if bundle.root.get("router_entry").is_some() {
        findings.extend(too_long(bundle.place(&["router_entry", "description"]), &bundle.header.router.description));
    }
    for member in bundle.members().filter(|member| member.own.is_promoted()) {
        let slug = &member.own.slug;
        let place = member.place(&["slug"]);
        findings.extend(too_long(member.place(&["frontmatter", "description"]), &description(bundle, member.own)));
        let why =
            name_fault(slug.as_str()).or((*slug == bundle.header.router.name).then_some("is also the router's name"));
        findings.extend(why.map(|why| {
            let hint = "choose another, with `skillhold bundle revise --slug`";
            CheckRule::Entry.at(place, format!("the slug `{slug}` names a skill, and {why}"), hint)
        }));
    }
    if !bundle.capabilities.iter().any(Capability::is_active) {
        let hint = "add one, or give up the bundle";
        findings.push(CheckRule::Entry.at(bundle.place(&["capabilities"]), "no capability is active", hint));
    }
    findings
}
