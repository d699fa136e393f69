//! The files that a skill's text links to, and the scripts that it names.

use std::collections::BTreeSet;
use std::ops::Range;

use skillhold_model::text::{LineIndex, without_crlf};
use skillhold_model::{RelPath, SkillFile, did_you_mean, limits};
use skillhold_store::{File, FileKind};

use super::CheckedSkill;
use crate::finding::FileLine;
use crate::markdown::{MarkdownLink, Outline, follow, slice, spliced};
use crate::tree::Leaf;
use crate::{CheckFinding, CheckRule, CheckSeverity};

/// How authors write the skill's own folder before a path.
const OWN_FOLDER: [&str; 6] =
    ["./", "${CLAUDE_SKILL_DIR}/", "$CLAUDE_SKILL_DIR/", "${SKILL_DIR}/", "$SKILL_DIR/", "{baseDir}/"];
/// Their Markdown is a pattern for other files, whose links lead nowhere yet.
const PATTERNS: [&str; 5] = ["assets", "templates", "template", "examples", "fixtures"];
/// Looking for a near name takes a pass over the skill's files.
const MOST_SEARCHED: usize = 50;

/// One page of a skill.
struct MarkdownPage<'t> {
    path: &'t RelPath,
    text: &'t str,
    /// The line of the file at which `text` starts.
    first_line: usize,
}

impl CheckedSkill<'_> {
    /// Checks the body and every page that it leads to. Returns the body with its links fixed, if any was.
    pub(super) fn check_references(&mut self, skill: &SkillFile) -> Option<String> {
        let mut pending = Vec::new();
        let page = MarkdownPage { path: self.path, text: &skill.body, first_line: skill.body_line };
        let body = self.check_page(&page, &mut pending);
        let references = self.inner("references/");
        pending
            .extend(self.files().map(|(path, _)| path).filter(|path| path.as_str().starts_with(&references)).cloned());
        let mut seen = BTreeSet::from([self.path.clone()]);
        while let Some(path) = pending.pop() {
            let inner = path.relative_to(&self.folder).unwrap_or_default();
            let is_page = path.as_str().ends_with(".md") && !inner.parts().any(|part| PATTERNS.contains(&part));
            let Some(leaf) = self.tree.get(path.as_str()).filter(|_| is_page && seen.insert(path.clone())) else {
                continue;
            };
            // A page that is too large, or no text, is some other kind of file.
            let Ok(saved) = leaf.page() else { continue };
            let page = MarkdownPage { path: &path, text: &saved.text, first_line: 1 };
            if let Some(text) = self.check_page(&page, &mut pending) {
                self.fixes.insert(path, Some(File { kind: leaf.kind, ..File::plain(saved.like(&text)) }));
            }
        }
        body
    }

    fn check_page(&mut self, page: &MarkdownPage<'_>, reached: &mut Vec<RelPath>) -> Option<String> {
        // Parsing is most of the time of a check, and most pages name no file.
        let is_local = |(at, mark): (usize, &str)| {
            let rest = page.text.split_at(at + mark.len()).1.trim_start();
            !["http", "#"].iter().any(|start| rest.starts_with(start))
        };
        let links =
            ["](", "]:"].iter().any(|mark| page.text.contains(mark) && page.text.match_indices(mark).any(is_local));
        if !links && !page.text.contains("scripts/") && !page.text.contains("references/") {
            return None;
        }
        let outline = Outline::of(page.text);
        let lines = LineIndex::of(page.text);
        let place = |offset| FileLine(page.path.as_str(), page.first_line - 1 + lines.at(offset));
        let repaired =
            outline.links.iter().filter_map(|link| self.check_link(page, link, place(link.span.start), reached));
        let repaired = Vec::from_iter(repaired);
        let mut seen =
            BTreeSet::from_iter(outline.links.iter().map(|link| (link.path.trim_start_matches("./"), false)));
        for (offset, path, is_run) in outline.code.iter().flat_map(|span| mentions(page.text, span)) {
            if !seen.insert((path, is_run)) {
                continue;
            }
            match self.tree.get(&self.inner(path)) {
                None => self.findings.push(self.missing(path, place(offset), page.path == self.path)),
                Some(leaf) if is_run => self.check_script(path, leaf, place(offset)),
                Some(_) => {}
            }
        }
        (!repaired.is_empty() && !self.allowed.contains(&CheckRule::DeadLink)).then(|| spliced(page.text, repaired))
    }

    /// Returns the edit that fixes `link`, if there is a safe one.
    fn check_link(
        &mut self,
        page: &MarkdownPage<'_>,
        link: &MarkdownLink,
        place: FileLine<'_>,
        reached: &mut Vec<RelPath>,
    ) -> Option<(Range<usize>, String)> {
        let here = page.path.parent().unwrap_or_default();
        let written = &link.path;
        let is_own = |path: &RelPath| path.is_under(&self.folder);
        // The specification has paths start at the skill's folder, and Markdown at the page's.
        let mut readings = [&here, &self.folder].into_iter().filter_map(|folder| follow(folder.as_str(), written));
        if let Some(path) = readings.find(|path| is_own(path) && self.tree.has(path.as_str())) {
            reached.push(path);
            return None;
        }
        let leaves = !follow(here.as_str(), written).is_some_and(|path| is_own(&path));
        if leaves && self.tree.root.as_ref().is_some_and(|root| root.join(&here).join(written).exists()) {
            let message =
                format!("the link to `{written}` leaves the skill, and other installers leave its file behind");
            self.findings.push(CheckRule::OutsideLink.at(place, message, "copy the file in, or name it in words"));
            return None;
        }
        let meant = follow(here.as_str(), &written.replace('\\', "/")).filter(|_| self.findings.len() < MOST_SEARCHED);
        let twin =
            meant.and_then(|meant| self.files().find(|(path, _)| path.as_str().eq_ignore_ascii_case(meant.as_str())));
        reached.extend(twin.map(|(path, _)| path.clone()));
        let twin = twin.and_then(|(path, _)| path.relative_to(&here));
        let message = format!("the link to `{written}` leads nowhere");
        let Some(twin) = twin else {
            let hint = self.near(written).unwrap_or_else(|| "add the file, or take the link out".into());
            self.findings.push(CheckRule::DeadLink.at(place, message, hint));
            return None;
        };
        self.findings.push(CheckRule::DeadLink.at(place, message + " on Linux", format!("write `{twin}`")).fixable());
        Some(link.redirect(page.text, Some(twin.as_str())))
    }

    fn near(&self, written: &str) -> Option<String> {
        let files = self.files().filter(|_| self.findings.len() < MOST_SEARCHED);
        let files = Vec::from_iter(files.take(1000).filter_map(|(path, _)| path.relative_to(&self.folder)));
        let name = written.rsplit('/').next()?;
        let hint = did_you_mean(name, files.iter().map(RelPath::file_name))?;
        let meant = files.iter().find(|path| hint.contains(&format!("`{}`", path.file_name())))?;
        Some(format!("did you mean the skill's `{meant}`?"))
    }

    /// The finding for a `path` in code that the skill does not have. In another page than the `SKILL.md`, such
    /// a path is as often an example.
    fn missing(&self, path: &str, place: FileLine<'_>, is_in_body: bool) -> CheckFinding {
        let mut outer = self.tree.root.iter().flat_map(|root| self.folder.ancestors().map(|folder| root.join(folder)));
        if outer.any(|folder| folder.join(path).is_file()) {
            let message = format!("`{path}` is outside the skill, and other installers leave it behind");
            return CheckRule::OutsideLink.at(place, message, "copy the file in");
        }
        let (rule, severity) = match (path.starts_with("scripts/"), is_in_body) {
            (true, true) => (CheckRule::MissingScript, CheckSeverity::Error),
            (true, false) => (CheckRule::MissingScript, CheckSeverity::Warning),
            (false, _) => (CheckRule::DeadLink, CheckSeverity::Warning),
        };
        let hint = self.near(path).unwrap_or_else(|| "add it, or say whose it is, as in `<project>/scripts/…`".into());
        rule.at(place, format!("the skill has no `{path}`"), hint).only(severity)
    }

    /// Checks that the file at `path`, which is the first word of a command, can be run so.
    fn check_script(&mut self, path: &str, leaf: &Leaf, place: FileLine<'_>) {
        let Ok(bytes) = leaf.bytes(limits::PAGE_BYTES) else { return };
        let has_crlf = bytes.split(|byte| *byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"));
        let (why, hint) = match leaf.kind {
            _ if !bytes.starts_with(b"#!") || self.allowed.contains(&CheckRule::ScriptMode) => return,
            _ if has_crlf => ("has CRLF line ends", "save it with LF"),
            FileKind::Executable => return,
            FileKind::Plain | FileKind::Link => ("is not executable", "run `chmod +x` on it"),
        };
        self.findings
            .push(CheckRule::ScriptMode.at(place, format!("`{path}` is run directly, and {why}"), hint).fixable());
        let file =
            File { kind: FileKind::Executable, ..File::plain(if has_crlf { without_crlf(&bytes) } else { bytes }) };
        self.fixes.extend(RelPath::new(&self.inner(path)).map(|path| (path, Some(file))));
    }
}

/// The files under `scripts/` and `references/` that the code at `span` names, each with its offset, and
/// whether it is the first word of a command.
fn mentions<'t>(text: &'t str, span: &Range<usize>) -> Vec<(usize, &'t str, bool)> {
    let code = slice(text, span);
    let is_block = code.contains('\n');
    let found = ["scripts/", "references/"].into_iter().flat_map(|folder| code.match_indices(folder));
    let mention = |(at, _): (usize, &str)| {
        let (before, rest) = code.split_at(at);
        let own = OWN_FOLDER.iter().find_map(|own| before.strip_suffix(own));
        let lead = own.unwrap_or(before);
        let end = rest.find(|c: char| !(c.is_alphanumeric() || "-_./".contains(c))).unwrap_or(rest.len());
        let (path, after) = rest.split_at(end);
        let path = path.trim_end_matches('.');
        let is_file = path.rsplit('/').next()?.rsplit_once('.').is_some_and(|(stem, _)| !stem.is_empty());
        let stands_alone = lead.chars().next_back().is_none_or(|c| c.is_whitespace() || "`\"'(=".contains(c));
        let is_first = matches!(lead.rsplit(['\n', '`']).next()?.trim(), "" | "$" | "\"");
        let is_run = is_first && (own.is_some() || after.starts_with(' ') || is_block);
        let counts = is_file && stands_alone && !after.starts_with(['*', '{', '<', '[']) && !path.contains("..");
        (counts && (path.starts_with("scripts/") || !is_block)).then_some((span.start + at, path, is_run))
    };
    found.filter_map(mention).collect()
}
