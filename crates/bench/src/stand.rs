//! A scratch project and home in which one program is timed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Instant;

use skillhold_route::model::{EmbeddingModel, ModelProfile};

pub(crate) type BenchResult<T> = Result<T, Box<dyn std::error::Error>>;

const QUIET_PEERS: [(&str, &str); 9] = [
    ("APM_E2E_TESTS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("DISABLE_TELEMETRY", "1"),
    ("DO_NOT_TRACK", "1"),
    ("GH_TELEMETRY", "false"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ("OTEL_SDK_DISABLED", "true"),
];

pub(crate) struct Contender {
    pub name: &'static str,
    program: Vec<PathBuf>,
}

impl Contender {
    pub(crate) fn new(name: &'static str, program: impl Into<Vec<PathBuf>>) -> Self {
        Self { name, program: program.into() }
    }

    pub(crate) fn program(&self) -> &[PathBuf] {
        &self.program
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_kib: u64,
}

impl Sample {
    /// Two runs, one after the other.
    pub(crate) fn then(self, next: Self) -> Self {
        Self {
            seconds: self.seconds + next.seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            peak_kib: self.peak_kib.max(next.peak_kib),
        }
    }
}

/// The median time, with the highest peak.
pub(crate) fn median(mut samples: Vec<Sample>) -> Sample {
    samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let peak_kib = samples.iter().map(|sample| sample.peak_kib).max().unwrap_or_default();
    Sample { peak_kib, ..samples.get(samples.len() / 2).copied().unwrap_or_default() }
}

pub(crate) struct Stand {
    scratch: tempfile::TempDir,
    source: PathBuf,
    search_path: OsString,
}

impl Stand {
    pub(crate) fn new(source: &Path) -> BenchResult<Self> {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let stand = Self { scratch: tempfile::tempdir()?, source: source.to_owned(), search_path };
        fs_err::create_dir(stand.path("home"))?;
        stand.start_project()?;
        Ok(stand)
    }

    fn start_project(&self) -> BenchResult<()> {
        // `gh` looks for the root of a repository.
        Ok(Command::new("git").args(["init", "--quiet"]).arg(self.path("project")).status().map(drop)?)
    }

    /// Moves the project aside under `number`, and keeps the home.
    pub(crate) fn start_another_project(&self, number: usize) -> BenchResult<()> {
        fs_err::rename(self.path("project"), self.path(&format!("project-{number}")))?;
        self.start_project()
    }

    /// Puts `folder` first on the `PATH`, and quiets the Codex that is in it.
    pub(crate) fn with_programs(self, folder: &Path) -> BenchResult<Self> {
        fs_err::create_dir(self.path("home/.codex"))?;
        // With its usual provider, it waits five seconds for a network that is not there.
        let settings = "check_for_update_on_startup = false\nanalytics.enabled = false\nmodel_provider = 'none'\n\
                        model_providers.none = { name = 'none', base_url = 'http://127.0.0.1:9/v1' }";
        fs_err::write(self.path("home/.codex/config.toml"), settings)?;
        let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&self.search_path));
        Ok(Self { search_path: std::env::join_paths(folders)?, ..self })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn set_policy(&self, policy: &str) -> BenchResult<()> {
        fs_err::create_dir_all(self.path("home/.config/skillhold"))?;
        Ok(fs_err::write(self.path("home/.config/skillhold/policy.toml"), policy)?)
    }

    /// Gives this home the embedding models that are among `tools`.
    pub(crate) fn fetch_models(&self, ours: &Contender, tools: &Path) -> BenchResult<Vec<EmbeddingModel>> {
        let models = ModelProfile::ALL.map(|profile| EmbeddingModel::in_cache(&tools.join("skillhold/cache"), profile));
        let fetch = |model: EmbeddingModel| {
            self.run(ours, &format!("model fetch --from {}", model.folder.display())).map(|_| model)
        };
        models.into_iter().map(fetch).collect()
    }

    /// `contender` with the arguments `words`, in the project and with next to no environment.
    pub(crate) fn command(&self, contender: &Contender, words: &str) -> Command {
        let mut program = contender.program.iter();
        let mut command = Command::new(program.next().map_or(Path::new(""), PathBuf::as_path));
        command
            .args(program)
            .args(words.split(' ').map(|word| if word == "SOURCE" { &self.source } else { Path::new(word) }));
        self.settle(&mut command);
        command
    }

    fn settle(&self, command: &mut Command) {
        command.env_clear().envs(QUIET_PEERS).env("HOME", self.path("home")).env("PATH", &self.search_path);
        command.current_dir(self.path("project")).stdin(Stdio::null());
    }

    pub(crate) fn time(&self, timed: &Command) -> BenchResult<(Sample, Output)> {
        time_process(timed, |command| self.settle(command))
    }

    /// Times a process that must succeed.
    pub(crate) fn run(&self, contender: &Contender, words: &str) -> BenchResult<Sample> {
        let (sample, output) = self.time(&self.command(contender, words))?;
        if !output.status.success() {
            return Err(format!("{} {words}: {}", contender.name, String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok(sample)
    }

    /// Fails unless both hosts find at least `count` skills, so that no run wins by doing less.
    pub(crate) fn expect_installed(&self, count: usize) -> BenchResult<()> {
        for folder in ["project/.claude/skills", "project/.agents/skills"] {
            let found = count_skills(&self.path(folder))?;
            if found < count {
                return Err(format!("only {found} of {count} skills are in {folder}").into());
            }
        }
        Ok(())
    }
}

/// Times one whole process, to which `settle` gives its folder and environment. What earlier runs wrote is flushed first,
/// so that none pays for it.
pub(crate) fn time_process(timed: &Command, settle: impl FnOnce(&mut Command)) -> BenchResult<(Sample, Output)> {
    let report = tempfile::NamedTempFile::new()?;
    let mut command = Command::new("/usr/bin/time");
    command.args(["--quiet", "--format=[%M, %U, %S]", "--output"]).arg(report.path());
    command.arg(timed.get_program()).args(timed.get_args());
    settle(&mut command);
    Command::new("sync").status()?;

    let start = Instant::now();
    let output = command.output()?;
    let seconds = start.elapsed().as_secs_f64();
    let (peak_kib, user, system): (u64, f64, f64) = serde_json::from_slice(&fs_err::read(report.path())?)?;
    Ok((Sample { seconds, cpu_seconds: user + system, peak_kib }, output))
}

/// It is ended when it is dropped.
pub(crate) struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub(crate) fn count_skills(folder: &Path) -> BenchResult<usize> {
    Ok(fs_err::read_dir(folder)?.flatten().filter(|entry| entry.path().join("SKILL.md").is_file()).count())
}

/// One whole process, and what it printed. A finding is no failure here.
pub(crate) fn timed(mut command: Command) -> BenchResult<(Sample, String)> {
    let start = Instant::now();
    let output = command.output()?;
    let sample = Sample { seconds: start.elapsed().as_secs_f64(), ..Sample::default() };
    if !matches!(output.status.code(), Some(0 | 1)) || output.stderr.starts_with(b"Traceback") {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok((sample, String::from_utf8(output.stdout)?))
}
