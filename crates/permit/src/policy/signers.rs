//! `[[signer]]`: the keys of which one must have signed each skill from a source.

use skillhold_model::{Origin, Result, err};
use ssh_key::{Fingerprint, HashAlg, PublicKey};

use crate::{Policy, Signature, Subject};

#[derive(Debug, Clone)]
pub(crate) struct Signers {
    /// With none, it is about every skill.
    pub source: Option<Origin>,
    /// Their fingerprints.
    pub keys: Vec<String>,
    pub file: String,
    pub place: String,
}

/// Reads a line of a `.pub` or an `allowed_signers` file, or a fingerprint.
pub(crate) fn fingerprint(text: &str) -> Result<String> {
    let words = Vec::from_iter(text.split_whitespace());
    let key = words.windows(2).find_map(|pair| PublicKey::from_openssh(&pair.join(" ")).ok());
    let given = || words.iter().find_map(|word| word.parse::<Fingerprint>().ok().filter(|one| one.is_sha256()));
    // A private key must not be repeated in a message.
    let unknown = || {
        err!(BadPolicy, "this is not an SSH public key")
            .hint("paste the line of its .pub file, or its `SHA256:` fingerprint")
    };
    Ok(key.map(|key| key.fingerprint(HashAlg::Sha256)).or_else(given).ok_or_else(unknown)?.to_string())
}

impl Policy {
    pub fn has_signers(&self) -> bool {
        !self.signers.is_empty()
    }

    pub fn asks_signer_of(&self, subject: &Subject) -> bool {
        self.signers_of(subject).next().is_some()
    }

    fn signers_of(&self, subject: &Subject) -> impl Iterator<Item = &Signers> {
        self.signers.iter().filter(|signers| subject.is_from(signers.source.as_ref()))
    }

    /// The place of a requirement that `subject` does not meet, and why. Within one file any key that is given
    /// for the source will do. Each file must be met, so a project's keys never stand in for the user's.
    pub(crate) fn unmet_signer(&self, subject: &Subject) -> Option<(&str, String)> {
        let trusts =
            |signers: &Signers| matches!(&subject.signature, Some(Signature::By(key)) if signers.keys.contains(key));
        let is_met = |file: &str| self.signers_of(subject).any(|signers| signers.file == file && trusts(signers));
        let unmet = self.signers_of(subject).find(|signers| !is_met(&signers.file))?;
        let why = match &subject.signature {
            None => "its signature cannot be read".into(),
            Some(Signature::Missing) => "it is not signed".into(),
            Some(Signature::Broken(why)) => why.clone(),
            Some(Signature::By(key)) => format!("it is signed by another key, {key}"),
        };
        Some((&unmet.place, why))
    }
}
