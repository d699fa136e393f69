//! `confirm`: record that the user has uploaded or pasted an export.

use jiff::Timestamp;
use skillhold_install::{ExportTarget, Hosts, PathState};
use skillhold_model::receipt::Receipt;
use skillhold_model::{Code, Error, Result, err};
use skillhold_store::{Ledger, ReceiptEvent};

use crate::context::Context;

/// Confirms the waiting exports of `names` for `hosts`, or of all. It is all or nothing.
pub fn confirm(cx: &Context<'_>, names: &[String], hosts: &Hosts) -> Result<Vec<Receipt>> {
    if let Some(host) = hosts.iter().find(|host| !host.needs_a_person()) {
        let message = format!("{host} leaves nothing for you to finish, so there is nothing to confirm");
        return Err(Error::new(Code::Usage, message).hint(format!("{} tries it", cx.scope.command("verify"))));
    }
    let workspace = cx.open_to_change()?;
    let scope = &cx.scope;
    let now = Timestamp::now();
    let undone = workspace.ledger.undone(&workspace.identity.checkout)?;
    let state = &workspace.state;
    let mut receipts = Vec::new();
    let mut exports = 0;
    for (name, locked) in state.select(names)?.into_iter().filter_map(|name| state.lock.get_key_value(name)) {
        let mut installs = workspace.ledger.installs(&workspace.identity.checkout, name, locked.pin.digest, &undone)?;
        let held = state.record_as_locked(name);
        for export_target in ExportTarget::scan(scope, state, name, Some(&locked.request))? {
            let host = export_target.host;
            let is_meant = host.needs_a_person() && (hosts.is_empty() || hosts.contains(&host));
            if !is_meant || export_target.wanted_by.is_empty() {
                continue;
            }
            let shown = export_target.show(scope, name);
            if export_target.path_state != PathState::Clean {
                let fate = if export_target.now.is_some() { "has changed since it was made" } else { "is gone" };
                let hint = format!("{} makes it again", scope.command(&format!("restore {name}")));
                return Err(err!(Drift, "{shown} {fate}, so nothing was confirmed").hint(hint));
            }
            let given = held
                .and_then(|held| held.exports.get(host.id()))
                .filter(|given| export_target.now == Some(given.digest));
            let (given, receipt) = given.zip(installs.remove(host.id())).ok_or_else(|| {
                err!(Drift, "no plan on this machine made {shown} of the locked version")
                    .hint(format!("run {} first", scope.command("sync")))
            })?;
            exports += 1;
            receipts.extend(receipt.confirmed(now, given.digest));
        }
    }
    if exports == 0 {
        return Err(err!(NotFound, "there is no such export to confirm")
            .hint(format!("{} makes one", scope.command("add SOURCE -a claude-ai"))));
    }
    let ledger = Ledger::create(&cx.settings.folders.data)?;
    ledger.add_receipts(&cx.register(&ledger)?.checkout, now, ReceiptEvent::Confirmation, &receipts)?;
    Ok(receipts)
}
