//! Which registries are asked, whether the policy allows that, and what each answers.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::Serialize;
use skillhold_install::{RegistryAnswer, RegistrySearch, SkillRegistry};
use skillhold_model::envelope::{Degradation, RegistryLack};
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, ErrorClass, Result, err};
use skillhold_permit::{PermissionKind, Subject};

use crate::context::Context;
use crate::permits::authorize;
use crate::sources::read_source;

pub(super) struct Asked {
    pub registry: SkillRegistry,
    pub answer: Result<RegistryAnswer>,
}

#[derive(Debug, Serialize)]
pub struct RegistryReport {
    pub name: String,
    /// How many skills it gave. `None` if it gave no answer.
    pub skills: Option<usize>,
    /// How many of its rows led to no skill that can be installed.
    pub skipped: usize,
    /// Whether an earlier answer was used, and it was not asked.
    pub cached: bool,
    /// Why it gave no answer, or only an old one.
    pub error: Option<Error>,
}

/// Those that the manifests list come first, so that a skill which they have is taken from them.
pub(super) fn chosen_registries(cx: &Context<'_>, typed: &[String]) -> Result<Vec<SkillRegistry>> {
    let mut all = Vec::new();
    for word in typed {
        all.push(SkillRegistry::parse_typed(word, |word| read_source(cx, word))?.located(|path| cx.scope.locate(path)));
    }
    if typed.is_empty() {
        for scope in cx.scopes() {
            all.extend(scope.registries()?);
        }
        all.extend(SkillRegistry::PUBLIC);
    }
    let mut names = BTreeSet::new();
    all.retain(|registry| names.insert(registry.to_string()));
    Ok(all)
}

pub(super) fn ask_all(
    cx: &Context<'_>,
    registries: Vec<SkillRegistry>,
    words: &str,
    wanted: usize,
    refresh: bool,
) -> Result<Vec<Asked>> {
    let (installed, mirrors_in_use) = (cx.open_to_read()?.installed, OnceLock::new());
    let search = RegistrySearch { fetcher: &cx.resolver(&installed, &mirrors_in_use).fetcher, words, wanted, refresh };
    let allowed = |registry: &SkillRegistry| -> Result<Result<()>> {
        let subject = |origin| Subject { origin: Some(origin), is_proven: true, ..Subject::default() };
        let subjects = Vec::from_iter(search.origins(registry).into_iter().map(subject));
        let question = |_| format!("Search {registry}?");
        Ok(authorize(cx, PermissionKind::SearchRegistry, &subjects, cx.settings.yes, question)?.into_iter().collect())
    };
    let decisions = registries.iter().map(allowed).collect::<Result<Vec<_>>>()?;
    cx.ui.working(&format!("Asking {}", some_of(&registries, 4)));
    let ask = |(registry, allowed): (SkillRegistry, Result<()>)| Asked {
        answer: allowed.and_then(|()| search.ask(&registry)),
        registry,
    };
    Ok(super::inspection::side_by_side(registries.into_iter().zip(decisions), ask))
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code, Code::Denied | Code::Declined | Code::NotApproved)
}

impl Asked {
    pub(super) fn degradation(&self) -> Option<Degradation> {
        let name = self.registry.to_string();
        match &self.answer {
            Ok(answer) => answer.stale.as_ref().map(|_| Degradation::Registry(RegistryLack::Stale, name)),
            Err(error) if is_refusal(error) => Some(Degradation::Registry(RegistryLack::Denied, name)),
            Err(_) => Some(Degradation::Registry(RegistryLack::Failed, name)),
        }
    }

    pub(super) fn report(&self) -> RegistryReport {
        let answer = self.answer.as_ref();
        RegistryReport {
            name: self.registry.to_string(),
            skills: answer.ok().map(|answer| answer.entries.len()),
            skipped: answer.map_or(0, |answer| answer.skipped),
            cached: answer.is_ok_and(|answer| answer.is_cached),
            error: answer.map_or_else(|error| Some(error.clone()), |answer| answer.stale.clone()),
        }
    }

    /// With no answer at all, nothing is known of whether a skill exists.
    pub(super) fn require_an_answer(all: &[Self]) -> Result<()> {
        let errors = all.iter().map(|one| Some((&one.registry, one.answer.as_ref().err()?)));
        let Some(errors) = errors.collect::<Option<Vec<_>>>() else { return Ok(()) };
        let causes = Vec::from_iter(errors.iter().map(|(registry, error)| format!("{registry}: {error}"))).join("; ");
        let Some((_, first)) = errors.iter().min_by_key(|(_, error)| is_refusal(error)) else { return Ok(()) };
        let error = Error { hint: first.hint.clone(), ..err!(Network, "no registry answered: {causes}") };
        let keeps_its_code = is_refusal(first) || first.class() == ErrorClass::Failed;
        Err(if keeps_its_code { error.recode(first.code) } else { error })
    }
}
