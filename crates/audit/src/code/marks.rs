//! Whether a sample of Python or JavaScript is worth parsing. Most that a reference page shows call only some
//! library of their own, and parsing those would be much of an audit's time.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::{effects, hazards};
use crate::value::places;

/// The methods that are told by their own names, and the objects through which any name can be reached.
const NAMES: &str = "chmod umask read read_text read_bytes write_text write_bytes iterdir glob rglob upload_file \
    extractall extractAllTo partial reset origin force debug builtins __builtins__ globalThis global window";
/// Of SQL, and of options that switch something off, in lower case and parted at each `_`.
const WORDS: &str = "select insert update delete drop truncate alter database verify verification ssl \
    tls cert hostname rejectunauthorized strictssl pythonhttpsverify privileged hostpid pid never danger empty";
/// These may be anywhere in a name or a string.
const PIECES: [&str; 7] = ["ypass", "angerously", "pprove", "CREATE ", "import(", "\\x", "\\u"];

static TELLING: LazyLock<HashSet<&str>> =
    LazyLock::new(|| effects::telling_roots().chain(hazards::methods()).chain(NAMES.split(' ')).collect());

pub(crate) fn may_have_findings(code: &str) -> bool {
    static LISTED: LazyLock<Vec<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    let words = &*LISTED;
    let is_word = |part: &str| words.iter().any(|word| word.eq_ignore_ascii_case(part));
    // Python reads other letters as ASCII ones.
    let is_telling = |name: &str| {
        TELLING.contains(name) || !name.is_ascii() || places::is_secret(name) || name.split('_').any(is_word)
    };
    let mut names = code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| name.len() > 1);
    PIECES.iter().any(|piece| code.contains(piece)) || names.any(is_telling)
}
