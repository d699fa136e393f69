//! Writes a whole run into the docs, each part between two marks.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use crate::figure::Figure;
use crate::stand::{BenchResult, timed};

const MARK: &str = "<!-- scripts/bench -->\n";

pub(crate) fn table<'a>(figures: impl IntoIterator<Item = &'a Figure>) -> String {
    String::from_iter([Figure::HEAD.to_owned()].into_iter().chain(figures.into_iter().map(Figure::to_string)))
}

/// `parts` have their headings. A figure that misses its target stands at the top, and not in its part.
pub(crate) fn write(repository: &Path, programs: &str, parts: &[(&str, Vec<Figure>)]) -> BenchResult<()> {
    let all = || parts.iter().flat_map(|(_, figures)| figures);
    let mut page = format!("{}\n\nThe other programs were {programs}.\n\n### Missed targets\n\n", machine()?);
    if all().any(Figure::is_missed) {
        page += &table(all().filter(|figure| figure.is_missed()));
    } else {
        page += "None.\n";
    }
    for (heading, figures) in parts {
        write!(page, "\n### {heading}\n\n{}", table(figures.iter().filter(|figure| !figure.is_missed())))?;
    }
    fill(&repository.join("docs/reference/performance.md"), &page)?;
    fill(&repository.join("README.md"), &table(all().filter(|figure| figure.is_headline)))
}

fn fill(page: &Path, text: &str) -> BenchResult<()> {
    let old = fs_err::read_to_string(page)?;
    let [before, _, after] = Vec::from_iter(old.split(MARK))[..] else {
        return Err(format!("{} does not have two lines {MARK}", page.display()).into());
    };
    Ok(fs_err::write(page, [before, &format!("\n{text}\n"), after].join(MARK))?)
}

fn machine() -> BenchResult<String> {
    let fact = |file: &str, key: &str| {
        let text = fs_err::read_to_string(file)?;
        let value = text.lines().find_map(|line| Some(line.strip_prefix(key)?.split_once(':')?.1.trim().to_owned()));
        BenchResult::Ok(value.unwrap_or_default())
    };
    let mut findmnt = Command::new("findmnt");
    findmnt.args(["--noheadings", "--output=FSTYPE", "--target"]).arg(std::env::temp_dir());
    let memory_kib: f64 = fact("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse()?;
    let kernel = fs_err::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!(
        "Measured on {} with {} cores ({}), {:.0} GiB of memory, {} and Linux {}.",
        jiff::Timestamp::now().strftime("%F"),
        std::thread::available_parallelism()?,
        fact("/proc/cpuinfo", "model name")?,
        memory_kib / 1024.0 / 1024.0,
        timed(findmnt)?.1.lines().last().unwrap_or_default(),
        Vec::from_iter(kernel.split('.').take(2)).join("."),
    ))
}
