//! Turns a view into a Seatbelt profile. Of the rules that match, the last decides, so a folder's rule comes before
//! those of what is in it, as its layer does.

use std::collections::BTreeSet;
use std::path::Path;

use skillhold_model::{Result, err};

use crate::view::{View, ViewLayer};

/// Nothing is allowed but to start programs, and what their libraries need in order to load. Whether a path exists can
/// be seen everywhere, since programs look at each folder on the way to a file.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(deny process-info*)
(allow process-info* signal (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw." "machdep.cpu." "kern.os" "sysctl.proc_")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.ngroups" "kern.usrstack64" "kern.version"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero" "/dev/autofs_nowait"))
(allow file-read* file-write* (literal "/dev/null") (subpath "/dev/fd"))
"#;

/// Not all of `/System`, under which the volume with the users' files is mounted.
#[rustfmt::skip]
const SYSTEM: [&str; 18] = [
    "/Applications/Xcode.app", "/Library/Apple", "/Library/Developer/CommandLineTools", "/Library/Frameworks",
    "/System/Cryptexes", "/System/Library", "/System/Volumes/Preboot/Cryptexes", "/bin", "/private/etc/hosts",
    "/private/etc/localtime", "/private/etc/protocols", "/private/etc/services", "/private/etc/ssl",
    "/private/var/db/dyld", "/private/var/db/timezone", "/private/var/select", "/sbin", "/usr",
];

/// The profile for a program that sees `view`, which is settled, and whose only way out is loopback's `proxy_port`.
pub(super) fn profile(view: &View, proxy_port: u16, sees_processes: bool) -> Result<String> {
    let mut rules = Vec::from_iter(SYSTEM.map(|folder| format!("(allow file-read* (subpath \"{folder}\"))")));
    rules.push(format!("(allow network-outbound (remote tcp \"localhost:{proxy_port}\"))"));
    if sees_processes {
        rules.push("(allow process-info-listpids)".into());
    }
    let mut pinned = BTreeSet::new();
    for (path, layer) in &view.layers {
        let name = quoted(text(path)?);
        rules.push(match layer {
            ViewLayer::Read | ViewLayer::Staged { .. } => format!("(allow file-read* (subpath {name}))"),
            ViewLayer::Write => format!("(allow file-read* file-write* (subpath {name}))"),
            ViewLayer::Socket => format!("(allow network-outbound (remote unix-socket (path-literal {name})))"),
            // A locked path need not exist, and could then be made in another case.
            ViewLayer::Locked => {
                format!("(deny file-write* (subpath {name}) (regex {}))", quoted(&in_any_case(text(path)?)))
            }
            // Seatbelt cannot put other text in a file's place.
            ViewLayer::Hidden | ViewLayer::Text(_) => format!("(deny file-read* file-write* (subpath {name}))"),
            ViewLayer::Link(_) | ViewLayer::Blank | ViewLayer::Private => continue,
        });
        if matches!(layer, ViewLayer::Locked | ViewLayer::Hidden | ViewLayer::Text(_)) {
            pinned.extend(path.ancestors().skip(1).filter(|folder| view.over(folder) == Some(&ViewLayer::Write)));
        }
    }
    // Rules go by paths, so renaming a folder would take what is in it out from under its rule.
    for folder in pinned {
        rules.push(format!("(deny file-write-unlink file-write-create (literal {}))", quoted(text(folder)?)));
    }
    rules.push("(deny file-link)".into());
    Ok(format!("{BASE}{}\n", rules.join("\n")))
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| err!(NoSandbox, "the sandbox cannot name `{}`, which is not UTF-8", path.display()))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

/// A regular expression for `path` and all under it.
fn in_any_case(path: &str) -> String {
    let letter = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
        _ if r"\.+*?()|[]{}^$".contains(letter) => format!(r"\{letter}"),
        _ => letter.to_string(),
    };
    format!("^{}(/|$)", String::from_iter(path.chars().map(letter)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(layers: &[(&str, ViewLayer)]) -> Vec<String> {
        let mut view = View::default();
        layers.iter().for_each(|(path, layer)| view.put(path.into(), layer.clone()));
        let profile = profile(&view, 3128, false).unwrap();
        profile.strip_prefix(BASE).unwrap().lines().skip(SYSTEM.len()).map(Into::into).collect()
    }

    #[test]
    fn the_deepest_layer_comes_last_and_the_way_to_a_closed_path_cannot_be_moved() {
        let layers = [
            ("/p/a/.env", ViewLayer::Hidden),
            ("/p/.g", ViewLayer::Locked),
            ("/p", ViewLayer::Write),
            ("/s", ViewLayer::Read),
        ];
        let expected = [
            r#"(allow network-outbound (remote tcp "localhost:3128"))"#,
            r#"(allow file-read* file-write* (subpath "/p"))"#,
            r#"(deny file-write* (subpath "/p/.g") (regex "^/[pP]/\\.[gG](/|$)"))"#,
            r#"(deny file-read* file-write* (subpath "/p/a/.env"))"#,
            r#"(allow file-read* (subpath "/s"))"#,
            r#"(deny file-write-unlink file-write-create (literal "/p"))"#,
            r#"(deny file-write-unlink file-write-create (literal "/p/a"))"#,
            "(deny file-link)",
        ];
        assert_eq!(rules(&layers), expected);
    }

    #[test]
    fn a_path_stays_text() {
        let rules = rules(&[(r#"/a\")) (allow default) (""#, ViewLayer::Read)]);
        assert_eq!(rules[1], r#"(allow file-read* (subpath "/a\\\")) (allow default) (\""))"#);
    }
}
