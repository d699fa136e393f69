//! Brings each API to what a plan wants, before the plan's files are written.
//!
//! An API has no transaction to join. So the ledger is told what it has after every call, a failure
//! takes back what can be taken back, and whatever is left shows as drift that `sync` settles.
//! Deletions come last, since a skill that is uploaded again gets another id.

use std::collections::btree_map::{BTreeMap, Entry};

use skillhold_model::{Digest, Error, OrLog, Result, SkillName, err};
use skillhold_store::{Folder, Upload, UploadVersion};

use super::{Transaction, TransactionError};
use crate::targets::{Call, Ids};
use crate::{Progress, Proposal, SkillsApi};

/// The calls that have been made, and the means to take them back.
#[derive(Debug)]
pub struct SentUploads<'a> {
    transaction: Transaction<'a>,
    apis: BTreeMap<(&'a str, &'a str), SkillsApi<'a>>,
    /// Each call that was begun, and what the API has now.
    begun: Vec<(&'a Call, Option<Upload>)>,
}

impl<'a> Transaction<'a> {
    pub fn send(self, proposal: &'a Proposal, progress: &'a dyn Progress) -> Result<SentUploads<'a>, TransactionError> {
        let mut calls: Vec<&Call> = proposal.work.calls.iter().collect();
        calls.sort_by_key(|call| call.after.is_none());
        let mut sent = SentUploads { transaction: self, apis: BTreeMap::new(), begun: Vec::new() };
        for call in &calls {
            if let Entry::Vacant(entry) = sent.apis.entry((call.host.id(), &call.url)) {
                let endpoint = self.scope.machine.apis.endpoint(call.provider, &call.url, false, progress)?;
                entry.insert(SkillsApi::new(endpoint));
            }
        }
        for call in calls {
            let mut upload = call.before.clone();
            let done = sent.converge(call, &mut upload, call.after.as_deref(), proposal.work.rewind.is_some());
            sent.begun.push((call, upload));
            if let Err(cause) = done {
                let cause = Error { message: format!("`{}`: {}", call.skill, cause.message), ..cause };
                return Err(TransactionError { cause, restored: sent.take_back() });
            }
        }
        Ok(sent)
    }
}

impl SentUploads<'_> {
    /// Returns whether every API is as it was.
    pub fn take_back(&self) -> bool {
        let mut is_all_back = true;
        for (call, now) in self.begun.iter().rev().filter(|(call, now)| *now != call.before) {
            // What was deleted cannot come back under its id.
            is_all_back &= now.is_some() && self.restore(call, now.clone()).or_log().is_some();
        }
        is_all_back
    }

    fn restore(&self, call: &Call, mut now: Option<Upload>) -> Result<()> {
        let older = call.before.as_ref().and_then(Upload::digest);
        let older = older.map(|digest| self.transaction.store.require(digest)).transpose()?;
        self.converge(call, &mut now, older.as_deref(), true)
    }

    /// Gives the API `wanted`, and keeps `upload` and the ledger true to what it has.
    fn converge(&self, call: &Call, upload: &mut Option<Upload>, wanted: Option<&Folder>, rewinds: bool) -> Result<()> {
        let Some(api) = self.apis.get(&(call.host.id(), &call.url)) else { return Ok(()) };
        let checkout = &self.transaction.identity.checkout;
        let note =
            |upload: Option<&Upload>| self.transaction.ledger.set_upload(checkout, &call.skill, call.host.id(), upload);
        let mut remote = Remote { api, call, upload, note: &note };
        let done = remote.claim_interrupted().and_then(|()| match wanted {
            None => remote.clear(),
            Some(folder) if rewinds => remote.go_back_to(folder),
            Some(folder) => remote.push(folder),
        });
        done.and(note(upload.as_ref()))
    }
}

/// One skill in one API.
struct Remote<'a> {
    api: &'a SkillsApi<'a>,
    call: &'a Call,
    upload: &'a mut Option<Upload>,
    /// Tells the ledger.
    note: &'a dyn Fn(Option<&Upload>) -> Result<()>,
}

impl Remote<'_> {
    /// If we were killed while creating the skill, one of its name is ours, of content unknown.
    fn claim_interrupted(&mut self) -> Result<()> {
        if self.upload.as_ref().is_some_and(|upload| upload.id.is_empty()) {
            *self.upload = self.api.namesake(&self.call.skill)?.map(|ids| self.first(ids, Some(Digest::of(""))));
        }
        Ok(())
    }

    fn first(&self, Ids { skill: id, version }: Ids, digest: Option<Digest>) -> Upload {
        Upload { url: self.call.url.clone(), id, versions: vec![UploadVersion { id: version, digest }] }
    }

    fn push(&mut self, folder: &Folder) -> Result<()> {
        let Call { skill, url, replace, .. } = self.call;
        let digest = Some(folder.digest());
        if let Some(upload) = self.upload {
            if self.api.add_to(upload, skill, folder)? {
                return Ok(());
            }
            *self.upload = None;
        }
        match self.api.namesake(skill)? {
            None => {
                (self.note)(Some(&Upload { url: url.clone(), id: String::new(), versions: Vec::new() }))?;
                *self.upload = Some(self.first(self.api.create(skill, folder)?, digest));
            }
            Some(Ids { skill: id, .. }) if !replace => {
                return Err(err!(Unmanaged, "{url} has a skill of this name, {id}, that was not uploaded from here")
                    .hint("`--replace` adds a version to it, undoably; `add --as NAME` uploads under another name"));
            }
            Some(theirs) => {
                let theirs = self.first(theirs, None);
                if !self.api.add_to(self.upload.insert(theirs), skill, folder)? {
                    let error = err!(StalePlan, "its namesake has just been deleted");
                    return Err(error.hint("run the command again"));
                }
            }
        }
        Ok(())
    }

    /// Deletes our newest version if `folder` is the one before it. Else `folder` becomes the newest.
    fn go_back_to(&mut self, folder: &Folder) -> Result<()> {
        if let Some(upload) = self.upload
            && upload.versions.iter().nth_back(1).is_some_and(|version| version.digest == Some(folder.digest()))
        {
            self.api.drop_newest(upload)?;
            if self.api.version_in_use(&upload.id)?.as_deref() == Some(upload.version()) {
                return Ok(());
            }
        }
        self.push(folder)
    }

    /// Deletes the skill, or only our versions of one that was there before us.
    fn clear(&mut self) -> Result<()> {
        let Some(upload) = self.upload else { return Ok(()) };
        if upload.is_all_ours() {
            let is_theirs = |in_use: &String| upload.versions.iter().all(|ours| ours.id != *in_use);
            let in_use = self.api.version_in_use(&upload.id)?;
            if let Some(theirs) = in_use.filter(|in_use| is_theirs(in_use) && !self.call.replace) {
                return Err(err!(Unmanaged, "{} has a version, {theirs}, that was not uploaded from here", upload.id)
                    .hint("`--replace` deletes that too, and no undo brings it back"));
            }
            self.api.delete(&upload.id, None)?;
        } else {
            while upload.versions.len() > 1 {
                self.api.drop_newest(upload)?;
            }
        }
        *self.upload = None;
        Ok(())
    }
}

impl SkillsApi<'_> {
    /// Makes `folder` the version in use. Returns false if the skill is gone.
    fn add_to(&self, upload: &mut Upload, name: &SkillName, folder: &Folder) -> Result<bool> {
        let Some(id) = self.add_version(&upload.id, name, folder)? else { return Ok(false) };
        upload.versions.push(UploadVersion { id, digest: Some(folder.digest()) });
        self.prefer(&upload.id, upload.version()).map(|()| true)
    }

    fn drop_newest(&self, upload: &mut Upload) -> Result<()> {
        if let [.., previous, newest] = upload.versions.as_slice() {
            if self.version_in_use(&upload.id)?.is_none_or(|in_use| in_use == newest.id) {
                self.prefer(&upload.id, &previous.id)?;
            }
            self.delete(&upload.id, Some(&newest.id))?;
            upload.versions.pop();
        }
        Ok(())
    }
}
