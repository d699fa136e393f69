//! A Makefile as the shell script that its recipes amount to, line for line.

pub(crate) fn is_named(name: &str) -> bool {
    ["makefile", "gnumakefile", "justfile"].contains(&name) || name.ends_with(".mk")
}

pub(crate) fn as_shell(makefile: &str) -> String {
    let mut script = String::with_capacity(makefile.len());
    for line in makefile.lines() {
        let assignment =
            line.split_once('=').map(|(name, value)| (name.trim_end_matches([' ', '\t', ':', '?']), value));
        if line.starts_with([' ', '\t']) {
            script += &expanded(line.trim_start().trim_start_matches(['@', '-', '+']));
        } else if let Some((name, value)) = assignment.filter(|(name, _)| is_name(name) && !line.ends_with('\\')) {
            // One that is left empty is for the caller to set.
            if !value.trim().is_empty() {
                script += &format!("{name}=\"{}\"", expanded(value.trim()).replace('"', ""));
            }
        }
        script.push('\n');
    }
    script
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `$(NAME)` is a variable, and `$$` is the shell's own `$`.
fn expanded(line: &str) -> String {
    let piece = |piece: &str| {
        let mut parts = piece.split("$(");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |done, part| match part.split_once(')').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => format!("{done}${{{name}}}{rest}"),
            None => format!("{done}$({}", part.trim_start_matches("shell ")),
        })
    };
    Vec::from_iter(line.split("$$").map(piece)).join("$")
}
