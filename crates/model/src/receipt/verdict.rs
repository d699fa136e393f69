//! What `verify` called a skill, kept with the evidence in its receipt. The contract has no field of its own for that.

use serde::Deserialize;

use super::Receipt;
use super::document::{CheckId, CheckRecord};

const LEAD: &str = "Verdict: ";

#[derive(Debug)]
pub struct ReceiptVerdict {
    /// As in `loaded, name only`. A receipt of 0.1.0 has none.
    pub words: Option<String>,
    /// The first thing that was remarked on.
    pub cause: Option<String>,
}

impl Receipt {
    pub fn with_verdict(mut self, words: &str) -> Self {
        let loaded = self.verification.checks.iter_mut().filter(|check| check.id == CheckId::SkillLoaded);
        loaded.for_each(|check| check.evidence.push(format!("{LEAD}{words}")));
        self
    }
}

impl ReceiptVerdict {
    /// That of the receipt whose JSON is `receipt`, if it is of a verification.
    pub fn of(receipt: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Document {
            verification: Verification,
            warnings: Vec<String>,
        }
        #[derive(Deserialize)]
        struct Verification {
            checks: Vec<CheckRecord>,
        }
        let Document { verification, warnings } = serde_json::from_str(receipt).ok()?;
        let loaded = verification.checks.into_iter().find(|check| check.id == CheckId::SkillLoaded)?;
        let words = loaded.evidence.iter().find_map(|evidence| evidence.strip_prefix(LEAD)).map(str::to_owned);
        Some(Self { words, cause: warnings.into_iter().next() })
    }
}
