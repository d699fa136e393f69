//! A skill's signature: OpenSSH's, over the digest of its tree without the signature's own file.
//!
//! `ssh-keygen` signs, as it does for git, so that passphrases, agents and hardware keys work and no
//! private key passes through here. Verifying needs no other program.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use skillhold_model::text::{Saved, one_line};
use skillhold_model::{Code, Digest, Error, Result, err, limits};
use skillhold_store::{File, Folder};
use ssh_key::{HashAlg, PublicKey, SshSig};

pub const FILE: &str = skillhold_model::SIGNATURE_FILE;
/// Keeps a signature that was made for something else from counting for a skill.
pub const NAMESPACE: &str = "skillhold";

/// Who has signed a tree.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Signer {
    /// As in a `.pub` file.
    pub key: String,
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: String,
}

/// The digest that is signed.
pub fn digest(tree: &Folder) -> Digest {
    let files = tree.files.iter().filter(|(path, _)| path.as_str() != FILE);
    Folder::from_iter(files.map(|(path, file)| (path.clone(), file.clone()))).digest()
}

fn message(tree: &Folder) -> String {
    format!("{}\n", digest(tree))
}

/// The signer of `tree`, if it has a signature. One that does not hold is an error.
pub fn signer(tree: &Folder) -> Result<Option<Signer>> {
    tree.files.get(FILE).map(|file| verify(tree, file)).transpose()
}

/// The signer of `tree` by the signature `file`.
pub fn verify(tree: &Folder, file: &File) -> Result<Signer> {
    let bad = |why: String| Error::new(Code::BadSignature, why).hint("its author signs it again with `skillhold sign`");
    let unreadable = |cause| bad(format!("its {FILE} is not an SSH signature: {cause}"));
    limits::SIGNATURE_BYTES.check(file.blob.size(), FILE)?;
    let signature =
        SshSig::from_pem(Saved::read(&file.blob.read()?, Code::BadSignature)?.text.trim()).map_err(unreadable)?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(NAMESPACE, message(tree).as_bytes(), &signature).map_err(|cause| match cause {
        ssh_key::Error::Namespace => {
            bad(format!("its {FILE} was made for `{}`, not for a skill", signature.namespace()))
        }
        _ => bad("it has been altered since it was signed".into()),
    })?;
    Ok(Signer { key: key.to_openssh().map_err(unreadable)?, fingerprint: key.fingerprint(HashAlg::Sha256).to_string() })
}

/// The signature's file for `tree`. `key` is a private key, or the public half of one that an agent holds.
pub fn sign(tree: &Folder, key: &Path) -> Result<File> {
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key);
    let started = keygen.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut keygen = started
        .map_err(|cause| err!(Io, "ssh-keygen could not be started: {cause}").hint("install OpenSSH 8.1 or later"))?;
    // If it has ended before reading, its own words say why.
    if let Some(mut input) = keygen.stdin.take() {
        input.write_all(message(tree).as_bytes()).ok();
    }
    let output = keygen.wait_with_output()?;
    if !output.status.success() {
        let cause = one_line(&String::from_utf8_lossy(&output.stderr)).replace('@', "");
        let hint = "give a private key, or the .pub file of one that your agent holds";
        return Err(err!(NoKey, "ssh-keygen did not sign with {}: {}", key.display(), cause.trim()).hint(hint));
    }
    Ok(File::plain(output.stdout))
}
