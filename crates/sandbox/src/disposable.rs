//! The files that programs keep for their own use, and do without. Losing a write to one loses nobody's work.

use std::path::Path;

use crate::temp_output::temporary_entry;
use crate::view::is_system;

/// A path with a part of such a name. A `*` is any text.
///
/// Lock files are not among them: LibreOffice gives up a document whose lock it cannot make, and exits 0.
#[rustfmt::skip]
const PARTS: [&str; 12] = [
    ".cache", ".eslintcache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".vite", ".vite-temp",
    "__pycache__", "hsperfdata_*", "lu*.tmp", "node-compile-cache", "OSL_PIPE_*",
];
/// The machine's own folders, in which libraries try to refresh their caches.
const MACHINE: [&str; 7] = ["/dev", "/proc", "/run", "/sys", "/var/cache", "/var/lib", "/var/spool"];
/// What common tools put in a home folder by themselves.
#[rustfmt::skip]
const AT_HOME: [&str; 33] = [
    ".bash_history", ".bun", ".bundle", ".cargo", ".config/ImageMagick", ".config/chromium", ".config/configstore",
    ".config/dconf", ".config/go", ".config/google-chrome", ".config/libreoffice", ".config/matplotlib",
    ".config/pulse", ".config/uv", ".dbus", ".deno", ".fontconfig", ".gem", ".gnupg", ".ipython", ".java", ".lesshst",
    ".local/share/pki", ".local/share/pnpm", ".local/share/uv", ".local/state", ".mozilla", ".node-gyp", ".npm", ".pki",
    ".python_history", ".wget-hsts", ".yarn",
];

fn is_named(path: &Path) -> bool {
    let fits = |part: &str, pattern: &str| match pattern.split_once('*') {
        Some((start, end)) => part.starts_with(start) && part.ends_with(end),
        None => part == pattern,
    };
    path.iter().filter_map(|part| part.to_str()).any(|part| PARTS.iter().any(|pattern| fits(part, pattern)))
}

pub(crate) fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// For a path in `project` or anywhere else.
pub(crate) fn is_disposable(path: &Path, project: &Path) -> bool {
    match path.strip_prefix(project) {
        Ok(inner) if project.parent().is_some() => is_named(inner),
        _ => {
            let is_users = path.starts_with("/run/media") || path.starts_with("/dev/shm");
            let is_the_machines = is_system(path) || MACHINE.iter().any(|folder| path.starts_with(folder));
            // A routed skill lies in a cache, so only the last parts count.
            let last = path.parent().and_then(Path::parent).and_then(|above| path.strip_prefix(above).ok());
            let is_semaphore = path.to_string_lossy().starts_with("/dev/shm/sem.");
            let is_hidden_temporary = temporary_entry(path) == Some(path) && (is_hidden(path) || is_semaphore);
            is_the_machines && !is_users || is_hidden_temporary || is_named(last.unwrap_or(path))
        }
    }
}

/// Whether tools make the folder `inner` of a home folder on the way to their own.
pub(crate) fn leads_to_disposable(inner: &Path) -> bool {
    AT_HOME.iter().any(|own| Path::new(own).starts_with(inner))
}

/// For a path from the top of a home folder.
pub(crate) fn is_disposable_at_home(inner: &Path) -> bool {
    is_named(inner) || AT_HOME.iter().any(|own| inner.starts_with(own))
}
