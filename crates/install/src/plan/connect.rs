//! Plans `connect` and `disconnect`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use skillhold_model::{Code, Error, Result};
use skillhold_store::Item;

use super::case::left_alone;
use super::proposal::vacated;
use super::{Move, Mutation, PlanAction, PlanStep, Problem, Proposal, Verb, Work};
use crate::connection::{self, ConfigEntry, Launcher, Slot, SlotOwner};
use crate::text_file::TextFile;
use crate::{Host, Hosts, Scope, real_path};

/// A change to some hosts' connections.
#[derive(Debug)]
pub struct ConnectPlanner<'a> {
    pub scope: &'a Scope,
    pub hosts: &'a Hosts,
    /// `None` disconnects.
    pub launcher: Option<&'a Launcher>,
    /// Displace what we did not write.
    pub replace: bool,
}

/// Each settings file as it is, and as it will be.
type Drafts = BTreeMap<PathBuf, (Item, TextFile)>;

impl ConnectPlanner<'_> {
    /// A host whose files cannot be changed becomes a problem, and does not stop the others.
    pub fn plan(&self) -> Result<Proposal> {
        let scope = self.scope;
        let entries = |host: &Host| ConfigEntry::all(scope, scope.kind, *host);
        let is_whole = |host: &Host| entries(host).iter().all(|entry| entry.is_filled(scope));
        let mut staying: Hosts = (&connection::hosts() - self.hosts).into_iter().filter(is_whole).collect();
        let shared: BTreeSet<PathBuf> = staying.iter().flat_map(entries).map(|entry| entry.path).collect();

        let mut warnings = scope.check_places(self.hosts)?;
        let mut drafts = Drafts::new();
        let mut steps = BTreeMap::new();
        let mut problems = Vec::new();
        for host in self.hosts {
            let mut own = entries(host);
            own.retain(|entry| self.launcher.is_some() || !shared.contains(&entry.path));
            let mut attempt = drafts.clone();
            match self.step(*host, &own, &mut attempt, &mut warnings) {
                Ok(step) => {
                    drafts = attempt;
                    steps.insert(*host, step);
                }
                Err(error) => problems.push(Problem::of(error)),
            }
        }
        staying.extend(steps.keys().filter(|_| self.launcher.is_some()));
        let mut moves = self.router_skill(&staying, &mut steps)?;
        let files =
            drafts.into_iter().map(|(path, (before, draft))| Move::of_settings(self.scope, path, before, draft.item));
        moves.extend(files.filter(Move::changes));

        let vacated = vacated(scope, moves.iter().filter(|one| one.after.is_absent()).map(|one| &one.path));
        let work = Work { vacated, moves, ..Work::default() };
        let (steps, idle): (Vec<_>, Vec<_>) = steps.into_values().partition(|step| !step.mutations.is_empty());
        let command = if self.launcher.is_some() { "connect" } else { "disconnect" };
        let mut proposal = Proposal::seal(scope, command, steps, work);
        // Each file belongs to a step.
        proposal.plan.files.clear();
        proposal.plan.problems = problems;
        proposal.plan.warnings =
            warnings.into_iter().map(Into::into).chain(idle.into_iter().flat_map(|step| step.warnings)).collect();
        Ok(proposal)
    }

    fn step(
        &self,
        host: Host,
        entries: &[ConfigEntry],
        drafts: &mut Drafts,
        warnings: &mut Vec<String>,
    ) -> Result<PlanStep> {
        let action = if self.launcher.is_some() { PlanAction::Connect } else { PlanAction::Disconnect };
        let mut step = PlanStep { hosts: [host].into(), ..PlanStep::new(action, host.id()) };
        for entry in entries {
            let path = real_path(&entry.path);
            self.scope.check_path(&entry.path, warnings)?;
            let with_fix =
                |error: Error| error.hint(format!("fix the file; {} is left as it is until then", host.name()));
            let (before, draft) = match drafts.remove(&path) {
                Some(both) => both,
                None => entry.read(self.scope).map(|file| (file.item.clone(), file)).map_err(with_fix)?,
            };
            let old = entry.slot.get(&draft).map_err(with_fix)?;
            let new = self.entry(host, entry, old.as_ref(), &mut step)?;
            let next =
                if new == old { draft.clone() } else { entry.slot.set(&draft, new.as_ref()).map_err(with_fix)? };
            if new != old {
                let mutation =
                    Move::of_settings(self.scope, path.clone(), draft.item, next.item.clone()).describe(self.scope);
                let keeps_rest = mutation.verb == Verb::Replace && !matches!(entry.slot, Slot::WholeFile);
                let verb = if keeps_rest { Verb::Edit } else { mutation.verb };
                step.mutations.push(Mutation { verb, purpose: Some(self.purpose(host, entry)), ..mutation });
            }
            drafts.insert(path, (before, next));
        }
        Ok(step)
    }

    /// What a change to `entry` is for, with what the host will then start or ask.
    fn purpose(&self, host: Host, ConfigEntry { slot, purpose, .. }: &ConfigEntry) -> String {
        match (self.launcher, slot) {
            (None, _) => format!("takes out {purpose}"),
            (Some(Launcher { team: Some(url), .. }), Slot::Server(..)) => format!("{purpose}, {}", url.as_str()),
            (Some(launcher), Slot::Server(..)) => format!("{purpose}, `{} serve`", launcher.quoted()),
            (Some(launcher), _) => format!("{purpose}, `{}`", launcher.bare_hook(host)),
        }
    }

    /// What `entry` should hold, where it now holds `old`.
    fn entry(
        &self,
        host: Host,
        entry: &ConfigEntry,
        old: Option<&Value>,
        step: &mut PlanStep,
    ) -> Result<Option<Value>> {
        let wanted = self.launcher.map(|launcher| entry.entry(launcher, host));
        if let Some(author) = old.map(|old| entry.slot.author(old)).filter(|author| *author != SlotOwner::Skillhold) {
            let is_in_the_way = wanted.is_some() && author == SlotOwner::Stranger;
            let shown = format!("{} in {}", entry.purpose, self.scope.show(&entry.path));
            return Ok(if self.may_displace(&shown, is_in_the_way, step)? { wanted } else { old.cloned() });
        }
        let is_alike = old.map(connection::is_remote) == wanted.as_ref().map(connection::is_remote);
        Ok(match (old, wanted) {
            // Keys that the user has added stay, such as `env`. Hosts refuse those of one kind of server in the other.
            (Some(Value::Object(old)), Some(Value::Object(wanted))) if is_alike => {
                Some(old.clone().into_iter().chain(wanted).collect())
            }
            (_, wanted) => wanted,
        })
    }

    /// Whether something that we did not write goes. Without `--replace` it stays, or fails the step.
    fn may_displace(&self, shown: &str, is_in_the_way: bool, step: &mut PlanStep) -> Result<bool> {
        if self.replace {
            step.displaces.push(shown.to_owned());
        } else if is_in_the_way {
            let message = format!("{shown} exists, and Skillhold did not write it");
            return Err(Error::new(Code::Unmanaged, message).hint("`--replace` replaces it, undoably"));
        } else {
            step.warnings.push(left_alone(shown));
        }
        Ok(self.replace)
    }

    /// Lays the router skill out for the hosts that are `connected` afterwards.
    fn router_skill(&self, connected: &Hosts, steps: &mut BTreeMap<Host, PlanStep>) -> Result<Vec<Move>> {
        let scope = self.scope;
        let (name, skill) = connection::router_skill()?;
        let layout = scope.layout_for(&name, connected.iter(), false);
        let skill = Arc::new(skill);
        let hosts = steps.keys().chain(connected);
        let paths: BTreeSet<_> =
            hosts.flat_map(|host| scope.folders(*host)).map(|folder| folder.join(name.as_str())).collect();
        let mut moves = Vec::new();
        for path in paths {
            let reads = |host: &&Host| scope.folders(**host).iter().any(|folder| path.parent() == Some(folder));
            let owner = steps.iter_mut().min_by_key(|(host, step)| (step.mutations.is_empty(), !reads(host)));
            let Some((_, step)) = owner else { break };
            let after = match layout.links.iter().find(|(link, _)| *link == path) {
                Some((_, target)) => Item::Link(target.clone()),
                None if layout.folders.contains(&path) => Item::Folder(Arc::clone(&skill)),
                None => Item::Absent,
            };
            let before = Item::read(&path)?;
            let is_ours = match &before {
                Item::Absent => true,
                Item::Link(target) => Path::new(target).ends_with(name.as_str()),
                Item::Folder(folder) => connection::is_router_skill(folder),
                Item::File(_) => false,
            };
            if before.content() != after.content()
                && (is_ours || self.may_displace(&scope.show(&path), !after.is_absent(), step)?)
            {
                if is_ours && before.as_folder().is_some_and(|folder| folder.digest() != skill.digest()) {
                    let path = scope.show(&path);
                    step.warnings
                        .push(format!("{path} was edited, or is another version's; an undo brings it back").into());
                }
                let one = Move { skill: Some(name.clone()), path, before, after };
                step.mutations.push(Mutation { purpose: Some("the router skill".into()), ..one.describe(scope) });
                moves.push(one);
            }
        }
        Ok(moves)
    }
}
