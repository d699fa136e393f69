//! What `doctor` found: a table of hosts, and then what to do about each.

use skillhold_app::verifier::{DoctorReport, HostReport};
use skillhold_model::text::some_of;
use skillhold_probe::Advertised;

use super::verification::{caveats, remarks};
use super::{BOLD, DIM, GOOD, NOTABLE, Page, Span, most, size};

const MOST_DUPLICATES: usize = 12;

pub(crate) fn checkup(page: &mut Page, checkup: &DoctorReport, verbose: bool) {
    hosts(page, checkup, verbose);
    page.line([""]);
    super::permits::sandbox(page, &checkup.sandbox);
    checkup.policy.iter().for_each(|fault| super::error(page, "Everything is denied", fault));
}

fn hosts(page: &mut Page, checkup: &DoctorReport, verbose: bool) {
    if checkup.hosts.is_empty() {
        return page.line(["No host was found here. `skillhold hosts` lists those that Skillhold knows."]);
    }
    let titles = ["HOST", "VERSION", "SKILLS", "DESCRIBED", "CUT", "NAME ONLY", "NOT SENT", "CATALOG", "OF REQUEST"];
    page.titled(titles, checkup.hosts.iter().map(row));

    let has_caveats =
        |host: &HostReport| host.started.as_ref().is_some_and(|started| !started.isolated || !started.notes.is_empty());
    let troubled: Vec<_> = checkup.hosts.iter().filter(|host| !host.troubles.is_empty() || has_caveats(host)).collect();
    if troubled.is_empty() {
        page.line([Span::new(GOOD, "Every skill reaches the model with its whole description.")]);
    }
    for host in troubled {
        page.line([""]);
        page.line([Span::new(BOLD, host.host.name())]);
        let shown = most(verbose, 4);
        remarks(
            page,
            "  ",
            host.troubles.iter().map(|one| (&one.remark, some_of(&one.skills, shown))).collect(),
            verbose,
        );
        for duplicate in host.duplicates.iter().take(most(verbose, MOST_DUPLICATES)) {
            let path = |path: &String| {
                if duplicate.loaded.as_ref() == Some(path) { format!("{path} (loaded)") } else { path.clone() }
            };
            let paths = some_of(duplicate.paths.iter().map(path), usize::MAX);
            page.line([Span::new(DIM, format!("  {} is at {paths}", duplicate.name))]);
        }
        host.started.iter().for_each(|started| caveats(page, "  ", host.host, started));
    }
}

fn row(host: &HostReport) -> [Span; 9] {
    let unknown = || Span::new(DIM, "-");
    let counts =
        |grades: &[Advertised]| match grades.iter().filter_map(|grade| host.advertised.get(grade)).sum::<usize>() {
            _ if host.started.is_none() => unknown(),
            amount if amount == 0 || grades == [Advertised::Whole] => amount.to_string().into(),
            amount => Span::new(NOTABLE, amount),
        };
    let bytes = |bytes: Option<usize>| bytes.map_or_else(unknown, |bytes| size(bytes as u64).into());
    [
        Span::new(BOLD, host.host),
        host.started.as_ref().map_or_else(unknown, |started| Span::from(&started.version)),
        host.skills.to_string().into(),
        counts(&[Advertised::Whole]),
        counts(&[Advertised::Cut, Advertised::Altered]),
        counts(&[Advertised::NameOnly]),
        counts(&[Advertised::Absent]),
        bytes(host.catalog_bytes),
        bytes(host.request_bytes),
    ]
}
