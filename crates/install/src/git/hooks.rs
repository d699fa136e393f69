//! The line that `connect --git` puts in git's hooks. Whatever else a hook has stays as it is.

use std::path::{Path, PathBuf};

use skillhold_model::{Code, Result, err, slashed};
use skillhold_store::{File, FileKind, Item};

use super::work_tree::git_in;
use super::{output, repository_folder};
use crate::text_file::TextFile;
use crate::{Scope, ScopeKind, real_path, repository_top};

/// After a checkout or a new worktree, a merge or a pull, and a rebase.
const HOOKS: [&str; 3] = ["post-checkout", "post-merge", "post-rewrite"];
const SHEBANG: &str = "#!/bin/sh\n";
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];

#[derive(Debug)]
pub struct GitHooks<'a> {
    scope: &'a Scope,
    folder: PathBuf,
    /// Whether other repositories run them too.
    is_shared: bool,
    /// The arguments that name this project, from the top of any worktree.
    arguments: String,
}

impl<'a> GitHooks<'a> {
    pub fn of(scope: &'a Scope) -> Result<Self> {
        let top = repository_top(&scope.project).filter(|_| scope.kind == ScopeKind::Project);
        let (top, own) = top.and_then(|top| Some((top, repository_folder(top)?))).ok_or_else(|| {
            err!(Usage, "git has hooks only for a project in a repository").hint("run this in one, without `-g`")
        })?;
        let listed =
            output(git_in(top).args(["config", "--show-scope", "--type=path", "--get-all", "core.hooksPath"]))?;
        let listed = String::from_utf8_lossy(&listed);
        // Our own commands always switch hooks off.
        let set = listed.lines().filter_map(|line| line.split_once('\t')).rfind(|(from, _)| *from != "command");
        let mut folder = real_path(&set.map_or(own.join("hooks"), |(_, path)| top.join(path)));
        // Husky makes that folder anew at each install, and runs the scripts above it.
        if folder.ends_with(".husky/_") {
            folder.pop();
        }
        let is_shared = !folder.starts_with(top) && !folder.starts_with(real_path(&own));
        let inner = slashed(scope.project.strip_prefix(top).unwrap_or(Path::new("")));
        let directory = if inner.is_empty() { inner } else { format!("-C {} ", quoted(&format!("./{inner}"))?) };
        Ok(Self { scope, folder, is_shared, arguments: format!("{directory}hook git") })
    }

    /// Each hook, with what it has and what it has once it starts `program`, or with none no longer does.
    pub fn moves(&self, program: Option<&str>) -> Result<Vec<(PathBuf, Item, Item)>> {
        let ending = format!(" </dev/null; fi # skillhold {}", self.arguments);
        let line = |program| format!("if command -v {program} >/dev/null; then {program} {}{ending}", self.arguments);
        let line = program.map(quoted).transpose()?.map(line);
        let by_hand = |why: String| {
            let hooks = HOOKS.join(", ");
            err!(Unmanaged, "{why}").hint(format!("have the hooks {hooks} run `skillhold {}`", self.arguments))
        };
        if self.is_shared && line.is_some() {
            return Err(by_hand(format!(
                "other repositories have their hooks in {} too",
                self.scope.show(&self.folder)
            )));
        }
        let moving = |name| {
            let path = self.folder.join(name);
            if path.is_symlink() {
                return Err(by_hand(format!(
                    "{} is a link to a script that may do other jobs",
                    self.scope.show(&path)
                )));
            }
            let file = TextFile::read(&path, self.scope.show(&path), Code::BadSettings)?;
            let text = if file.item.is_absent() { SHEBANG } else { file.text() };
            let mut lines = Vec::from_iter(text.lines().filter(|own| !own.ends_with(&ending)));
            let shebang = lines.first().filter(|first| first.starts_with("#!"));
            let is_shell = shebang.is_none_or(|first| first.split([' ', '/']).any(|word| SHELLS.contains(&word)));
            let is_idle = matches!(&file.item, Item::File(file) if file.kind != FileKind::Executable)
                && shebang.is_some()
                && skillhold_os::modes::are_kept(&path)
                && !self.folder.ends_with(".husky");
            if line.is_some() && (!is_shell || is_idle) {
                return Err(by_hand(format!("{} is no executable shell script", self.scope.show(&path))));
            }
            // It comes first, since a script may end with `exit` or `exec`.
            let at = usize::from(shebang.is_some());
            lines.splice(at..at, line.as_deref());
            let new = String::from_iter(lines.into_iter().flat_map(|line| [line, "\n"]));
            let after = match &file.item {
                _ if line.is_none() && !text.contains(&ending) => file.item.clone(),
                _ if new == SHEBANG => Item::Absent,
                Item::Absent => Item::File(File { kind: FileKind::Executable, ..File::plain(new) }),
                _ => file.with_text(&new),
            };
            Ok((path, file.item, after))
        };
        // What we could not have written has nothing to take out.
        HOOKS.into_iter().map(moving).filter(|one| line.is_some() || one.is_ok()).collect()
    }
}

fn quoted(word: &str) -> Result<String> {
    let quoted = shlex::try_quote(word).ok().filter(|_| !word.contains('\n'));
    quoted.map(Into::into).ok_or_else(|| err!(UnsafePath, "`{word}` cannot be written in a hook"))
}
