//! The rules that the contract only describes.

use std::collections::{BTreeSet, HashMap};

use skillhold_model::capability::{BUNDLE_FILE, Capability, CapabilityId, CapabilityStatus, Lineage, lookup_form};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, did_you_mean};

use super::card::{self, CardFile};
use super::compile::{description, linked_file};
use super::{Bundle, BundleMember};
use crate::collisions;
use crate::finding::FileLine;
use crate::spec::{MOST_DESCRIPTION_CHARS, name_fault};
use crate::{CheckFinding, CheckRule, CheckSeverity};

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
                findings.push(
                    CheckRule::DeadLink
                        .at(place, message, "link to another card as `SLUG.md`, or to a file of the bundle")
                        .only(CheckSeverity::Warning),
                );
            }
        }
        findings.extend(
            bundle
                .tests(own)
                .err()
                .map(|error| CheckRule::Tests.of(&super::tests_file(&own.slug), error, "fix the file")),
        );
        findings
    });
    let active = bundle.members().filter(|member| member.own.is_active());
    // Not the compiled description, whose wording all share.
    let own_words = |own: &Capability| {
        own.frontmatter.description.clone().unwrap_or_else(|| format!("{} {}", own.one_liner, own.intents.join(" ")))
    };
    let described = Vec::from_iter(
        active.map(|member| (member.place(&["frontmatter", "description"]), member.own, own_words(member.own))),
    );
    let described =
        Vec::from_iter(described.iter().map(|(place, own, text)| (*place, own.slug.as_str(), text.as_str())));
    let alike = collisions::among(&described).into_iter().map(|finding| finding.only(CheckSeverity::Warning));
    each.into_iter().flatten().chain(alike).chain(strays(bundle, lineage)).collect()
}

/// Cards and tests that nothing reads, as after a slip in a name.
fn strays(bundle: &Bundle, lineage: &Lineage<'_>) -> Vec<CheckFinding> {
    let linked = bundle
        .members()
        .flat_map(|member| member.card.into_iter().flat_map(CardFile::siblings))
        .map(|name| format!("cards/{name}.md"));
    let cards = BTreeSet::from_iter(bundle.capabilities.iter().map(|one| one.card.clone()).chain(linked));
    let files = |folder| bundle.tree.under(folder).map(|(path, _)| path).filter(|path| path.parts().count() == 2);
    let cards = files("cards").filter(|path| path.as_str().ends_with(".md") && !cards.contains(path.as_str()));
    let is_stray = |slug: &str| lineage.named(slug).is_none_or(|own| own.slug.as_str() != slug);
    let tests = files("tests").filter(|path| path.file_name().strip_suffix(".json").is_some_and(is_stray));
    let cards = cards.map(|path| {
        CheckRule::Card.at(FileLine(path.as_str(), 1), "no capability has this card", "add one that does, or delete it")
    });
    let tests = tests.map(|path| {
        CheckRule::Tests.at(FileLine(path.as_str(), 1), "no capability has these tests", "name the file by its slug")
    });
    cards.chain(tests).map(|finding| finding.only(CheckSeverity::Warning)).collect()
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
                findings.push(CheckRule::Unique.at(
                    place,
                    format!("the alias `{name}` cannot be asked for"),
                    "give it a letter or a digit, and no `..`",
                ));
                continue;
            };
            // One capability may have a name twice, as `Old Name` and `old-name`.
            let (first, first_kind, line) = *names.entry(form).or_insert((member.at, kind, place.1));
            if first != member.at {
                let message = format!("the {kind} `{name}` is already the {first_kind} at line {line}");
                findings.push(CheckRule::Unique.at(
                    place,
                    message,
                    "change one of the two; each name leads to one capability",
                ));
            }
        }
        let place = member.place(&["card"]);
        if let Some(line) = own.is_active().then(|| cards.insert(&own.card, place.1)).flatten() {
            findings.push(CheckRule::Unique.at(
                place,
                format!("{} is already the card at line {line}", own.card),
                "give each capability its own",
            ));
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
    let fault = |(key, needs, is_given): (&str, CapabilityStatus, bool)| match (status == needs, is_given) {
        (true, false) => Some(CheckRule::Status.at(
            member.place(&["status"]),
            format!("`{}` is {status}, and has no `{key}`", own.slug),
            format!("name what it became in `{key}`, or deprecate it"),
        )),
        (false, true) => Some(CheckRule::Status.at(
            member.place(&[key]),
            format!("`{}` is {status}, and has `{key}`", own.slug),
            format!("set `status: {needs}`, or take `{key}` out"),
        )),
        _ => None,
    };
    let lone = (status == CapabilityStatus::Split && parts == 1).then(|| {
        CheckRule::Status
            .at(
                member.place(&["split_into"]),
                format!("`{}` is split into one part", own.slug),
                "name the other parts, or make it `merged`",
            )
            .only(CheckSeverity::Warning)
    });
    keys.into_iter().filter_map(fault).chain(lone).collect()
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
                let near = did_you_mean(
                    name,
                    all.map(|one| if name.starts_with("cap.") { one.id.as_str() } else { one.slug.as_str() }),
                );
                Some(fault(
                    "is no capability of this bundle",
                    near.as_deref().unwrap_or("give the id or the slug of one"),
                ))
            }
            ("also_read" | "supersedes", Some(_)) if lineage.place(name) == Some(member.at) => {
                Some(fault("is the capability itself", "take it out"))
            }
            ("also_read", Some(other)) if own.is_active() && !other.is_active() => {
                let now = Some(some_of(lineage.living(name).map(|now| &now.slug), 5)).filter(|now| !now.is_empty());
                let hint = now.map_or("take it out".into(), |now| format!("name what it became: {now}"));
                Some(fault(&format!("is {}", other.status), &hint).only(CheckSeverity::Warning))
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

/// A search in depth, with its own stack: a chain may be as long as the bundle.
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
                    findings.extend(ring.first().map(|first| {
                        let key =
                            if first.own.status == CapabilityStatus::Merged { "merged_into" } else { "split_into" };
                        CheckRule::Cycle.at(
                            first.place(&[key]),
                            format!("these lead to each other in a cycle: {slugs}"),
                            "make one of them active, or lead it to one that is",
                        )
                    }));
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
        Ok(card) if card.has_frontmatter() => Some(CheckRule::Card.at(
            FileLine(path, 1),
            "a card has no frontmatter",
            format!("move it to `frontmatter` in {BUNDLE_FILE}"),
        )),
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
    let losers = promoted.get(bundle.budget.saturating_sub(1)..)?;
    let message = format!(
        "the router and {} promoted are {} entry points, and `promotion_budget` is {}",
        promoted.len(),
        promoted.len() + 1,
        bundle.budget
    );
    let hint = format!(
        "raise the budget, or demote the least important: {}",
        some_of(losers.iter().map(|member| &member.own.slug), 5)
    );
    Some(CheckRule::Budget.at(losers.first()?.place(&["promotion", "destination"]), message, hint))
}

fn entry_points(bundle: &Bundle) -> Vec<CheckFinding> {
    let too_long = |place, text: &str| {
        let length = text.chars().count();
        let message = format!("the description has {length} characters, and the limit is 1,024");
        (length > MOST_DESCRIPTION_CHARS)
            .then(|| CheckRule::Entry.at(place, message, "say only what it covers and when to use it"))
    };
    let mut findings = Vec::from_iter(too_long(bundle.place(&["entry", "description"]), &bundle.entry.description));
    findings.extend(
        bundle
            .root
            .get("router_entry")
            .and(too_long(bundle.place(&["router_entry", "description"]), &bundle.router.description)),
    );
    for member in bundle.members().filter(|member| member.own.is_promoted()) {
        let slug = &member.own.slug;
        let place = member.place(&["slug"]);
        findings.extend(too_long(member.place(&["frontmatter", "description"]), &description(bundle, member.own)));
        let why = name_fault(slug.as_str()).or((*slug == bundle.router.name).then_some("is also the router's name"));
        findings.extend(why.map(|why| {
            CheckRule::Entry.at(
                place,
                format!("the slug `{slug}` names a skill, and {why}"),
                "choose another, with `skillhold bundle revise --slug`",
            )
        }));
    }
    if !bundle.capabilities.iter().any(Capability::is_active) {
        findings.push(CheckRule::Entry.at(
            bundle.place(&["capabilities"]),
            "no capability is active",
            "add one, or give up the bundle",
        ));
    }
    findings
}
