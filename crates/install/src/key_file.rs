//! Tells a file that is only named like a private key from one that may be one.

use std::io::Read;
use std::path::Path;

/// A bundle of every public authority's certificate is a quarter of this.
const MOST_BYTES_READ: u64 = 1 << 20;

/// Whether a file that is named like a key is a certificate, a public key or a Keynote presentation.
pub fn is_evidently_public(path: &Path) -> bool {
    let is_named_so =
        path.extension().is_some_and(|end| ["pem", "key"].iter().any(|own| end.eq_ignore_ascii_case(own)));
    let mut bytes = Vec::new();
    let read = |file: fs_err::File| file.take(MOST_BYTES_READ).read_to_end(&mut bytes);
    if !is_named_so || !path.is_file() || fs_err::File::open(path).and_then(read).is_err() {
        return false;
    }
    let text = String::from_utf8_lossy(&bytes);
    let mut labels = text.split("-----BEGIN ").skip(1).peekable();
    let is_public = |label: &str| ["CERTIFICATE", "PUBLIC KEY"].iter().any(|public| label.starts_with(public));
    let is_whole = (bytes.len() as u64) < MOST_BYTES_READ;
    bytes.starts_with(b"PK\x03\x04") || (is_whole && labels.peek().is_some() && labels.all(is_public))
}
