//! SHA-256 digests, written as 64 lower-case hex digits.

use std::str::FromStr;
use std::{fmt, io};

use sha2::{Digest as _, Sha256};

use crate::{Error, err};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Debug)]
#[debug("{}", self.short())]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The first 12 digits, for people.
    pub fn short(&self) -> String {
        format!("{self:.12}")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |nibble: u8| if nibble < 10 { b'0' + nibble } else { b'a' + nibble - 10 };
        let pairs = self.0.map(|byte| [digit(byte >> 4), digit(byte & 15)]);
        f.pad(str::from_utf8(pairs.as_flattened()).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Digest {
    type Err = Error;

    /// Also takes the `sha256:` prefix that other tools write.
    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = || err!(Usage, "`{text}` is not a digest of 64 hex digits");
        let mut digits = text.strip_prefix("sha256:").unwrap_or(text).chars();
        let mut bytes = [0; 32];
        for byte in &mut bytes {
            let mut next = || digits.next().and_then(|digit| digit.to_digit(16)).ok_or_else(bad);
            *byte = (next()? << 4 | next()?) as u8;
        }
        digits.next().map_or(Ok(Self(bytes)), |_| Err(bad()))
    }
}

/// Digests input that comes in pieces.
#[derive(Debug, Default)]
pub struct Hasher(Sha256);

impl Hasher {
    pub fn update(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

crate::serde_as_string!(Digest);

#[cfg(test)]
mod tests {
    use super::*;

    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn prints_and_parses_the_standard_vector() {
        assert_eq!(Digest::of("abc").to_string(), ABC);
        assert_eq!(Digest::of("abc").short(), "ba7816bf8f01");
        assert_eq!(format!("sha256:{ABC}").parse(), Ok(Digest::of("abc")));
    }

    #[test]
    fn refuses_other_lengths_and_letters() {
        for text in ["", &ABC[1..], &format!("{ABC}0"), &ABC.replace('b', "g")] {
            assert!(text.parse::<Digest>().is_err(), "{text}");
        }
    }
}
