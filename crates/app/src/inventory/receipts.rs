//! The receipts in the ledger.

use jiff::Timestamp;
use skillhold_install::Hosts;
use skillhold_model::receipt::Receipt;
use skillhold_model::{Result, SkillName};
use skillhold_store::{Ledger, ReceiptEvent, StoredReceipt};

use crate::context::Context;

/// The kept receipts, oldest first: the latest of each skill and host, or `all`.
pub fn stored_receipts(cx: &Context<'_>, names: &[String], hosts: &Hosts, all: bool) -> Result<Vec<StoredReceipt>> {
    // A skill that was removed still has receipts, so the state cannot tell which names there are.
    let names = names.iter().map(|word| SkillName::from_words(word).map_or(word.clone(), |name| name.to_string()));
    let names = Vec::from_iter(names);
    let only = if let [name] = names.as_slice() { Some(name.as_str()) } else { None };
    let ledger = cx.settled_ledger()?;
    let mut receipts = ledger.receipts(&cx.identity(&ledger)?.checkout, only, all)?;
    receipts.retain(|receipt| {
        (names.is_empty() || names.contains(&receipt.skill))
            && (hosts.is_empty() || hosts.iter().any(|host| host.id() == receipt.host))
    });
    Ok(receipts)
}

/// Puts receipts that no operation came with in the ledger, if the disk lets us.
pub(crate) fn save_receipts(cx: &Context<'_>, occasion: ReceiptEvent, receipts: &[Receipt]) {
    let add =
        |ledger: Ledger| ledger.add_receipts(&cx.register(&ledger)?.checkout, Timestamp::now(), occasion, receipts);
    if !receipts.is_empty()
        && let Err(error) = Ledger::create(&cx.settings.folders.data).and_then(add)
    {
        cx.ui.notice(&format!("the receipts could not be kept: {error}"));
    }
}
