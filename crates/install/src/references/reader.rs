//! Where in its source a path in a skill leads.

use skillhold_model::RelPath;

use super::mentions::{Mention, Start, TextKind};

/// A path that starts with one of these, and is not in the skill, is meant from the top of its source.
const SHARED_FOLDERS: [&str; 6] = ["references", "reference", "skills", "shared", "_shared", ".shared"];
/// Outside a plugin, these more likely mean the user's project.
const PLUGIN_FOLDERS: [&str; 5] = ["scripts", "templates", "assets", "agents", "commands"];
/// Any project has scripts of these names.
const PROJECT_SCRIPTS: [&str; 16] = [
    "bootstrap",
    "build",
    "bump",
    "check",
    "ci",
    "clean",
    "deploy",
    "dev",
    "format",
    "install",
    "lint",
    "publish",
    "release",
    "setup",
    "start",
    "test",
];
const OF_THE_PROJECT: [&str; 6] = ["user's", "your project", "your repo", "the project", "the repo", "target repo"];
/// An import may leave these out.
const MODULE_ENDINGS: [&str; 4] = [".js", ".ts", ".mjs", ".cjs"];

/// As much of a source as is known.
pub(super) trait SourceView {
    /// Whether there is a file or a folder at `path`.
    fn has(&self, path: &RelPath) -> bool;

    /// The folder of the skill that would be installed as `name`.
    fn skill_called(&self, name: &str) -> Option<RelPath>;
}

#[derive(Debug)]
pub(super) struct Target<'t> {
    pub path: RelPath,
    /// What the mention has left off the end of `path`.
    pub ending: &'static str,
    pub form: Form<'t>,
}

/// How a path is written.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Form<'t> {
    FromFile,
    FromSkill,
    /// From the top of the plugin or the source, with or without a variable.
    FromRoot,
    /// By a host's folder of skills, as in `.claude/skills/NAME/…`.
    Fixed {
        folder: &'t str,
        skill: RelPath,
    },
}

pub(super) struct Reader<'a, V> {
    pub view: &'a V,
    pub skill: &'a RelPath,
    pub root: &'a RelPath,
    pub is_in_plugin: bool,
}

impl<V: SourceView> Reader<'_, V> {
    /// Where `mention` leads, which stands in the source's `file`.
    pub(super) fn target<'t>(&self, mention: &Mention<'t>, file: &RelPath, kind: TextKind) -> Option<Target<'t>> {
        let path = mention.path;
        let climbs = path.trim_start_matches("./").starts_with("../");
        let from_file = || self.at(&file.parent()?, path, Form::FromFile, kind);
        let from_skill = || self.at(self.skill, path, Form::FromSkill, kind);
        let from_root = || self.at(self.root, path, Form::FromRoot, kind);
        match mention.start {
            Start::Bare | Start::Link | Start::Unknown if climbs => {
                from_file().or_else(|| from_skill().filter(|_| kind == TextKind::Markdown && file.is_under(self.skill)))
            }
            Start::Bare if kind == TextKind::Code && path.starts_with("./") => from_file(),
            _ if kind == TextKind::Code => None,
            Start::Plugin => from_root(),
            Start::Skill => from_skill(),
            Start::Home | Start::Project | Start::Unknown => self.fixed(path, kind),
            Start::Bare if kind == TextKind::Shell => self.fixed(path, kind),
            Start::Bare | Start::Link => self.fixed(path, kind).or_else(from_file).or_else(from_skill).or_else(|| {
                let is_file = path.rsplit('/').next().is_some_and(|name| name.contains('.'));
                (is_file && (mention.start == Start::Link || self.is_shared(mention))).then(from_root).flatten()
            }),
        }
    }

    /// Where it may as well mean the user's project, it is left to mean that.
    fn is_shared(&self, mention: &Mention<'_>) -> bool {
        let first = mention.path.trim_start_matches("./").split('/').next().unwrap_or_default();
        let may_be_the_projects = || {
            let word = mention.path.rsplit('/').next().and_then(|name| name.split(['.', '-', '_']).next());
            let line = mention.line().to_lowercase();
            mention.path.starts_with("./")
                || word.is_some_and(|word| PROJECT_SCRIPTS.contains(&word))
                || OF_THE_PROJECT.iter().any(|words| line.contains(words))
        };
        SHARED_FOLDERS.contains(&first)
            || (self.is_in_plugin && PLUGIN_FOLDERS.contains(&first) && !may_be_the_projects())
    }

    fn at<'t>(&self, folder: &RelPath, path: &str, form: Form<'t>, kind: TextKind) -> Option<Target<'t>> {
        let endings = MODULE_ENDINGS.into_iter().filter(|_| kind == TextKind::Code);
        let found = |ending: &'static str| Some((folder.follow(&format!("{path}{ending}"))?, ending));
        let (path, ending) = [""].into_iter().chain(endings).filter_map(found).find(|(path, _)| self.view.has(path))?;
        // A folder around the skill is only the start of a path, as in `../<name>/SKILL.md`.
        (path == *self.skill || !self.skill.is_under(&path)).then_some(Target { path, ending, form })
    }

    /// A path such as `.claude/skills/NAME/…`. It may name what the skill has yet to make.
    fn fixed<'t>(&self, path: &'t str, kind: TextKind) -> Option<Target<'t>> {
        let path = path.trim_start_matches("./");
        let end = path.find("/skills/")? + "/skills".len();
        let (folder, inner) = path.split_at(end);
        if !folder.starts_with('.') || folder.matches('/').count() > 2 {
            return None;
        }
        let inner = inner.trim_start_matches('/');
        let (name, rest) = inner.split_once('/').unwrap_or((inner, ""));
        // A script that names a whole skill installs or removes it.
        if kind == TextKind::Shell && rest.is_empty() {
            return None;
        }
        let Some(skill) = self.view.skill_called(name) else {
            // The whole repository is cloned there.
            let target = self.at(self.root, rest, Form::FromRoot, kind)?;
            return Some(target).filter(|_| rest.contains('/') && rest.contains('.'));
        };
        Some(Target { path: skill.follow(rest)?, ending: "", form: Form::Fixed { folder, skill } })
    }
}
