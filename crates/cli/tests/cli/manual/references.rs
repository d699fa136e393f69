//! What the pages point at is there: files, headings, commands and flags.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{code_spans, flags, in_repository, pages, prose, read, sections};

/// As GitHub makes them.
fn anchors(text: &str) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        String::from_iter(kept).to_lowercase().replace(' ', "-")
    };
    prose(text).lines().filter(|line| line.starts_with('#')).map(|line| anchor(line.trim_start_matches('#'))).collect()
}

#[test]
fn each_link_leads_to_a_file_and_to_a_heading_and_the_readme_to_each_page() {
    let mut dead = Vec::new();
    let mut reached = BTreeSet::from(["README.md".to_owned()]);
    for page in pages() {
        let text = prose(&read(&page));
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.as_str().into() } else { Path::new(&page).with_file_name(file) };
            let path = path.to_str().unwrap();
            if !in_repository(path).exists() || !(anchor.is_empty() || anchors(&read(path)).contains(anchor)) {
                dead.push(format!("{page}: {link}"));
            }
            reached.extend((page == "README.md").then(|| path.to_owned()));
        }
    }
    assert_eq!(dead, [""; 0]);
    assert_eq!(Vec::from_iter(pages().into_iter().filter(|page| !reached.contains(page))), [""; 0]);
}

/// A span such as `evolve decide --force` must be a command with those flags, and a flag alone some command's.
#[test]
fn each_flag_in_a_sentence_is_one_of_its_command() {
    let reference = read("docs/commands.md");
    let known = BTreeMap::from_iter(sections(&reference).map(|(command, help)| (command, flags(help))));
    let all = flags(&reference);
    let mut unknown = Vec::new();
    let mut seen = 0;
    for page in pages().into_iter().filter(|page| page.starts_with("docs/") && !page.ends_with("/performance.md")) {
        for span in code_spans(&prose(&read(&page))).map(|span| span.trim_start_matches("skillhold ")) {
            let is_its = |command: &&str| !command.is_empty() && span.starts_with(&format!("{command} "));
            let own = match known.iter().rfind(|(command, _)| is_its(command)) {
                Some((_, own)) => own | &known[""],
                None if span.starts_with("--") => all.clone(),
                None => continue,
            };
            let typed = flags(span);
            seen += typed.len();
            unknown.extend(typed.difference(&own).map(|flag| format!("{page}: {flag} in `{span}`")));
        }
    }
    assert_eq!(unknown, [""; 0]);
    assert!(seen > 50, "{seen}");
}
