//! Which project and which checkout a folder is.
//!
//! A folder gets its ids when something is first stored about it. A marker file ties them to it: a folder that has the
//! marker which the ledger last saw elsewhere has moved, or is a copy if the other place still has it too.

mod lookup;
mod marker;

use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use skillhold_install::{Scope, ScopeKind};
use skillhold_model::envelope::Uuid;
use skillhold_model::{CheckoutId, Code, Digest, Error, Identity, OrLog, ProjectId, Result};
use skillhold_store::disk::{self, FileLock};
use skillhold_store::{Checkout, Ledger};

use self::lookup::{CheckoutLookup, look_up};
pub(crate) use self::marker::MARKER_FOLDER;
use self::marker::Marker;
use super::Context;

/// The id of the project at `inner` below the marker with `token`. It can be worked out again, so what is stored under
/// it outside the ledger outlasts the loss of the ledger.
fn derived_id(token: &str, inner: &str) -> String {
    format!("{:.32}", Digest::of(format!("{token}/{inner}")))
}

/// The same project in the main worktree of the repository with the marker `repository`, unless that is bare.
fn in_main_worktree(repository: &Marker) -> Option<PathBuf> {
    let top = repository.top.parent().filter(|_| repository.top.ends_with(".git"))?;
    Some(top.join(&repository.inner).components().collect())
}

/// Whether `checkout` is still where it was last seen. If not, it was deleted, or has moved and not been used since.
pub(crate) fn is_in_place(checkout: &Checkout) -> bool {
    let folder = checkout.folder();
    let is_marked = || Marker::all_of(&folder).iter().any(|marker| marker.read() == checkout.token);
    let is_same_folder = || checkout.stamp.is_none() || checkout.stamp == disk::folder_stamp(&folder);
    folder.exists() && if checkout.token.is_some() { is_marked() } else { is_same_folder() }
}

impl Context<'_> {
    /// The ids of this scope, for reading.
    pub(crate) fn identity(&self, ledger: &Ledger) -> Result<Identity> {
        self.identity_of(&self.scope, ledger)
    }

    pub(crate) fn identity_of(&self, scope: &Scope, ledger: &Ledger) -> Result<Identity> {
        match scope.kind {
            ScopeKind::User => Ok(Identity::user()),
            ScopeKind::Project => self.project_identity(ledger),
        }
    }

    /// The ids of the project that the command runs in, whichever scope it works on.
    pub(crate) fn project_identity(&self, ledger: &Ledger) -> Result<Identity> {
        identify(self, &self.scope.project, ledger).inspect(|identity| self.remember(identity))
    }

    /// The project's ids as they were last looked up, for a caller that has no ledger open.
    pub(crate) fn known_identity(&self) -> Result<Identity> {
        let known = self.identity.lock().unwrap_or_else(PoisonError::into_inner).clone();
        known.map_or_else(|| self.project_identity(&Ledger::open(&self.settings.folders.data)?), Ok)
    }

    /// The ids of this scope, for writing.
    pub(crate) fn register(&self, ledger: &Ledger) -> Result<Identity> {
        match self.scope.kind {
            ScopeKind::User => Ok(Identity::user()),
            ScopeKind::Project => self.register_project(ledger),
        }
    }

    /// `ledger` must be one that can be written.
    pub(crate) fn register_project(&self, ledger: &Ledger) -> Result<Identity> {
        let identity = self.project_identity(ledger)?;
        if identity.is_registered() && ledger.has_checkout(&identity.checkout)? {
            return Ok(identity);
        }
        let _turn = self.turn_to_mark()?;
        register_folder(self, &self.scope.project, ledger).inspect(|identity| self.remember(identity))
    }

    fn remember(&self, identity: &Identity) {
        *self.identity.lock().unwrap_or_else(PoisonError::into_inner) = Some(identity.clone());
    }

    /// A hook and a server may both come upon a new folder at once.
    fn turn_to_mark(&self) -> Result<FileLock> {
        Ok(FileLock::exclusive(&self.settings.folders.data.join("checkouts.lock"), || ())?)
    }
}

/// Paths go into JSON, hosts' settings and the answers to agents, none of which can hold one that is not text.
pub(crate) fn require_utf8_paths(cx: &Context<'_>, scope: &Scope) -> Result<()> {
    let folders = &cx.settings.folders;
    let paths = [scope.root(), &folders.data, &folders.cache, &folders.config];
    let Some(path) = paths.into_iter().find(|path| path.to_str().is_none()) else { return Ok(()) };
    let message = format!("the path `{}` is not UTF-8, so agents could not be told of it", path.display());
    Err(Error::new(Code::UnsafePath, message).hint("rename that folder"))
}

fn identify(cx: &Context<'_>, folder: &Path, ledger: &Ledger) -> Result<Identity> {
    let lookup = look_up(cx, folder, ledger)?;
    if !lookup.is_up_to_date() {
        // A reader may be unable to write, as in a host's sandbox. The next command that can will do this.
        let update = || {
            let ledger = Ledger::create(&cx.settings.folders.data)?;
            let _turn = cx.turn_to_mark()?;
            update(&look_up(cx, folder, &ledger)?, &ledger)
        };
        update().or_log();
    }
    if let Some(found) = lookup.found {
        return Ok(found.identity);
    }
    let project = match lookup.marker.of_repository() {
        Some(repository) => match in_main_worktree(&repository) {
            Some(main) => Some(identify(cx, &main, ledger)?.project),
            None => repository.read().map(|token| ProjectId(derived_id(&token, &repository.inner))),
        },
        None => lookup.token.map(|token| ProjectId(derived_id(&token, &lookup.marker.inner))),
    };
    // The id of a project that has moved away is not for whatever has come in its place.
    let is_free = |project: &ProjectId| ledger.has_checkout(&CheckoutId(project.0.clone())) == Ok(false);
    let project = project.filter(|project| lookup.marker.of_repository().is_some() || is_free(project));
    Ok(Identity { project: project.unwrap_or_default(), checkout: CheckoutId::default() })
}

fn register_folder(cx: &Context<'_>, folder: &Path, ledger: &Ledger) -> Result<Identity> {
    let lookup = look_up(cx, folder, ledger)?;
    update(&lookup, ledger)?;
    if let Some(found) = lookup.found {
        return Ok(found.identity);
    }
    let token = token_of(&lookup)?;
    let derived = token.as_ref().map(|token| CheckoutId(derived_id(token, &lookup.marker.inner)));
    let checkout = match derived {
        Some(id) if !ledger.has_checkout(&id)? => id,
        _ => CheckoutId(Uuid::new_v4().simple().to_string()),
    };
    let shared = lookup.marker.of_repository().map(|marker| register_repository(cx, &marker, ledger));
    let project = shared.transpose()?.flatten().unwrap_or_else(|| ProjectId(checkout.0.clone()));
    let identity = Identity { project, checkout };
    ledger.save_checkouts(&[lookup.record(identity.clone(), token)])?;
    Ok(identity)
}

/// The project that the worktrees of a repository share.
fn register_repository(cx: &Context<'_>, repository: &Marker, ledger: &Ledger) -> Result<Option<ProjectId>> {
    if let Some(main) = in_main_worktree(repository) {
        return Ok(Some(register_folder(cx, &main, ledger)?.project));
    }
    let token = repository.read().map_or_else(|| repository.create(), |token| Ok(Some(token)))?;
    Ok(token.map(|token| ProjectId(derived_id(&token, &repository.inner))))
}

/// The folder's token, which is made if need be. `None` where it cannot be marked.
fn token_of(lookup: &CheckoutLookup) -> Result<Option<String>> {
    Ok(lookup.token.clone().map_or_else(|| lookup.marker.create(), |token| Ok(Some(token)))?)
}

/// Brings the markers and the ledger in line with where the folder is now.
fn update(lookup: &CheckoutLookup, ledger: &Ledger) -> Result<()> {
    lookup.copied.iter().try_for_each(Marker::remove)?;
    if !lookup.moved.is_empty() {
        ledger.save_checkouts(&lookup.moved)?;
    }
    if let Some(old) = &lookup.displaced {
        // Only its stamp can find it now.
        let top = old.folder().to_string_lossy().into_owned();
        ledger.save_checkouts(&[Checkout { token: None, top, inner: String::new(), ..old.clone() }])?;
    }
    let Some(found) = &lookup.found else { return Ok(()) };
    let token = token_of(lookup)?;
    if token.is_none() && found.token.is_some() {
        return Ok(());
    }
    ledger.save_checkouts(&[lookup.record(found.identity.clone(), token)])?;
    // After `git init` the token is in git's folder, where `git clean` leaves it.
    let outside_git = Marker::in_folder(&lookup.folder);
    if !lookup.marker.is_in_folder() && found.token.is_some() && outside_git.read() == found.token {
        outside_git.remove()?;
    }
    Ok(())
}
