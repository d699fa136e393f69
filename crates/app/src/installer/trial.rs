//! `verify` for the folder of a skill that is being written. One that no host reads is installed in a scratch project.

use std::path::Path;

use skillhold_install::Hosts;
use skillhold_model::{Result, SKILL_MD, err};

use super::add::{AddOptions, add};
use crate::context::{Approval, Context, Folders, Settings, Unattended};
use crate::inventory::{is_folder_word, typed_folder};
use crate::verifier::{Verification, VerifyOptions, verify};

pub fn verify_names_or_folders(
    cx: &Context<'_>,
    mut options: VerifyOptions,
    approval: Approval,
) -> Result<Verification> {
    if !options.names.iter().any(|word| is_folder_word(word) && cx.absolute(Path::new(word)).exists()) {
        return verify(cx, &options, approval);
    }
    let state = cx.open_to_read()?.state;
    let mut folders = Vec::new();
    let mut names = Vec::new();
    for word in &options.names {
        let folder = typed_folder(cx, word);
        let mut locked = state.lock.iter().filter(|(_, locked)| locked.request.enabled && !locked.request.routed);
        match locked.find(|(name, locked)| locked.layout(&cx.scope, name).copies().contains(&folder)) {
            Some((name, _)) => names.push(name.to_string()),
            None if !is_folder_word(word) => names.push(word.clone()),
            None if folder.is_dir() => folders.push(folder),
            None => {
                return Err(
                    err!(NotFound, "there is no folder `{word}`").hint(format!("name one that has a {SKILL_MD}"))
                );
            }
        }
    }
    if folders.is_empty() {
        return verify(cx, &VerifyOptions { names, ..options }, approval);
    } else if !names.is_empty() {
        return Err(
            err!(Usage, "installed skills and other folders cannot be tried together").hint("run it for each kind")
        );
    }
    let scratch = tempfile::tempdir()?;
    let cwd = scratch.path().join("project");
    fs_err::create_dir_all(cwd.join(".git"))?;
    let folders_of_ours = Folders { data: scratch.path().join("data"), ..cx.settings.folders.clone() };
    let settings =
        Settings { cwd, user_scope: false, database: None, folders: folders_of_ours, ..Settings::clone(&cx.settings) };
    let hosts: Hosts = if options.hosts.is_empty() { state.default_hosts } else { options.hosts.clone() };
    // Nothing is uploaded or exported for a trial.
    if let Some(target) = hosts.iter().find(|host| host.target().is_some()) {
        return Err(err!(Usage, "a folder cannot be tried in {target}").hint("name hosts that read folders, with `-a`"));
    }
    for folder in folders {
        let source =
            AddOptions { source: skillhold_model::slashed(folder), hosts: hosts.clone(), ..AddOptions::default() };
        let report = add(&Context::new(settings.clone(), &Unattended), &source, Approval::Yes.into())?;
        report.plan.problems.first().map(|problem| problem.error.clone()).or(report.error).map_or(Ok(()), Err)?;
        for (step, repair) in report.plan.steps.iter().flat_map(|step| step.repairs.iter().map(move |one| (step, one)))
        {
            cx.ui.notice(&format!("{} is tried with the repair that an install would make: {repair}", step.name));
        }
    }
    options.names.clear();
    verify(&Context::new(settings, cx.ui), &options, approval)
}
