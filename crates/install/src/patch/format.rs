//! Makes and applies patches. They are blind to line ends, since git may change those of the patch itself.

use std::sync::Arc;

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};
use skillhold_model::text::{MOST_DIFFED_BYTES, can_diff};
use skillhold_model::{RelPath, Result, err, limits};
use skillhold_store::{Difference, File, FileKind, Folder, is_litter};

use super::Patch;

const HEADING: &str = "Skillhold applies this patch to the skill of its name. To change it, edit the installed skill\n\
                       and run `skillhold patch NAME`.\n\n";

/// Without it a patch may end with blank lines of context, which editors and commit hooks take away.
const ENDING: &str = "End of the patch.\n";

impl Patch {
    /// What makes `new` of `old`. `None` if they differ in no more than line ends.
    pub(crate) fn between(old: &Folder, new: &Folder) -> Result<Option<Self>> {
        let exact = new;
        let [old, new] = [old, new].map(Folder::with_lf);
        let mut text = String::new();
        let mut binaries = Folder::default();
        let mut differences = old.differences(&new);
        // A file may take the place of a folder.
        differences.sort_by_key(|one| one.new.is_some());
        for difference @ Difference { path, .. } in &differences {
            text += &header(difference);
            if difference.old.map(|file| file.digest) == difference.new.map(|file| file.digest) {
                continue;
            }
            let label = |side, file: Option<&File>| file.map_or("/dev/null".into(), |_| quoted(side, path));
            let [from, to] = [label("a", difference.old), label("b", difference.new)];
            match text_of(difference.old)?.zip(text_of(difference.new)?) {
                Some((old, new)) if old == new => {}
                Some((old, new)) if can_diff(old.as_bytes(), new.as_bytes()) => {
                    // The library's own header, two lines, garbles a quoted name that is not ASCII.
                    let hunks = diffy::create_patch(&old, &new).to_string();
                    text += &format!("--- {from}\n+++ {to}\n");
                    text.extend(hunks.split_inclusive('\n').skip(2));
                }
                _ => {
                    text += &format!("Binary files {from} and {to} differ\n");
                    let whole = exact.files.get(*path).map(|file| File { kind: FileKind::Plain, ..file.clone() });
                    binaries.files.extend(whole.map(|file| ((*path).clone(), file)));
                }
            }
        }
        if !binaries.files.is_empty() {
            // Git takes some of them for text, and would change their line ends.
            binaries.files.entry(RelPath::new(".gitattributes")?).or_insert_with(|| File::plain("* -text\n"));
        }
        limits::PATCH_BYTES.check(HEADING.len() + text.len() + ENDING.len(), "the patch")?;
        Ok((!text.is_empty()).then(|| Self { text: format!("{HEADING}{text}{ENDING}"), binaries: Arc::new(binaries) }))
    }

    /// The files in which it conflicts with the change from `old`, which it was made for, to `new`.
    pub fn conflicts(&self, old: &Folder, new: &Folder) -> Result<Vec<RelPath>> {
        Ok(crate::merge::folders(old, &self.apply(old)?, new, crate::MergeSide::Mine)?.conflicts)
    }

    pub fn apply(&self, base: &Folder) -> Result<Folder> {
        let mut folder = base.clone();
        for change in PatchSet::parse(&self.text, ParseOptions::gitdiff()) {
            let change = change.map_err(|cause| err!(BadPatch, "this is no patch in git's format: {cause}"))?;
            let (path, is_new) = match change.operation().strip_prefix(1) {
                FileOperation::Create(path) => (RelPath::new(&path)?, true),
                FileOperation::Delete(path) => (RelPath::new(&path)?, false),
                FileOperation::Modify { original, modified } if original == modified => {
                    (RelPath::new(&modified)?, false)
                }
                _ => return Err(err!(BadPatch, "it renames or copies a file, where it must delete and add one")),
            };
            if path.is_root() || path.parts().any(is_litter) || path.as_str().contains(['\\', '\0']) {
                return Err(err!(BadPatch, "a skill cannot have the file `{path}`"));
            }
            let old = folder.files.remove(&path);
            let is_taken = folder.has(&path) || path.ancestors().any(|outer| folder.files.contains_key(outer));
            if old.is_some() == is_new || is_taken {
                return Err(err!(Conflict, "it does not apply to {path}"));
            }
            let new = self.changed_file(&change, &path, old.unwrap_or_else(|| File::plain("")))?;
            folder.files.extend((!change.operation().is_delete()).then_some((path, new)));
        }
        Ok(folder)
    }

    fn changed_file(&self, change: &FilePatch<'_, str>, path: &RelPath, old: File) -> Result<File> {
        let kind = match change.new_mode() {
            None => old.kind,
            Some(FileMode::Regular) => FileKind::Plain,
            Some(FileMode::Executable) => FileKind::Executable,
            Some(_) => return Err(err!(BadPatch, "it makes {path} a link, which a skill cannot have")),
        };
        let new = match change.patch().as_text() {
            Some(hunks) if hunks.hunks().is_empty() => old,
            Some(hunks) => {
                let text = text_of(Some(&old.with_lf()))?.and_then(|text| diffy::apply(&text, hunks).ok());
                let text = text.ok_or_else(|| err!(Conflict, "it does not apply to {path}"))?;
                File::plain(text).with_line_ends_of(&old)
            }
            None if change.operation().is_delete() => old,
            None => self
                .binaries
                .files
                .get(path)
                .cloned()
                .ok_or_else(|| err!(BadPatch, "the folder of binary files beside it lacks {path}"))?,
        };
        Ok(File { kind, ..new })
    }
}

fn header(&Difference { path, old, new }: &Difference<'_>) -> String {
    let mode = |file: &File| if file.kind == FileKind::Executable { "100755" } else { "100644" };
    let modes = match (old.map(mode), new.map(mode)) {
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    format!("diff --git {} {}\n{modes}", quoted("a", path), quoted("b", path))
}

fn quoted(side: &str, path: &RelPath) -> String {
    let name = format!("{side}/{path}");
    if name.contains(['"', '\t']) { format!("\"{}\"", name.replace('"', "\\\"").replace('\t', "\\t")) } else { name }
}

/// `None` for what a patch cannot hold as lines. No file is an empty text.
fn text_of(file: Option<&File>) -> Result<Option<String>> {
    let Some(file) = file else { return Ok(Some(String::new())) };
    if file.blob.size() > MOST_DIFFED_BYTES {
        return Ok(None);
    }
    Ok(String::from_utf8(file.blob.read()?).ok().filter(|text| !text.contains(['\0', '\r', '\u{1a}'])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn folders() -> impl Strategy<Value = Folder> {
        let paths = prop::sample::select(&["SKILL.md", "a b.md", "é/\"q\".txt", "x", "x/y", "a/b c/d b/e"][..]);
        let pieces =
            ["a\n", "\n", "--- a/x\n", "diff --git a/x b/x\n", "@@ -1 +1 @@\n", "-- \n", "end", "\0", "\r", "\\ \n"];
        let texts = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..6).prop_map(|all| all.concat());
        prop::collection::btree_map(paths, (texts, any::<bool>()), 0..4).prop_map(|files| {
            let file = |(path, (text, runs)): (&&str, &(String, bool))| {
                let kind = if *runs { FileKind::Executable } else { FileKind::Plain };
                (RelPath::new(path).unwrap(), File { kind, ..File::plain(text.as_str()) })
            };
            files.iter().filter(|(path, _)| **path != "x" || !files.contains_key("x/y")).map(file).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(22),
            cases: 2000,
            failure_persistence: None,
            ..ProptestConfig::default()
        })]
        #[test]
        fn a_patch_makes_the_new_folder_of_the_old(old in folders(), new in folders()) {
            let patch = Patch::between(&old, &new).unwrap();
            let patched = patch.as_ref().map_or(Ok(old.clone()), |patch| patch.apply(&old)).unwrap();
            prop_assert_eq!(patched.with_lf().digest(), new.with_lf().digest(), "{:?}", patch.map(|patch| patch.text));
        }
    }
}
