//! The code is as `docs/architecture.md` draws it.

use std::collections::{BTreeMap, BTreeSet};

use super::{code_spans, files, in_repository, read};

/// The rows of the first table: each crate, with its layer and the crates that it uses.
fn crates() -> BTreeMap<String, (u32, BTreeSet<String>)> {
    let page = read("docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("|---")).skip(1).take_while(|line| !line.is_empty());
    let row = |line: &str| {
        let [_, layer, name, _, _, uses, _] = Vec::from_iter(line.split('|'))[..] else { panic!("{line}") };
        (code_spans(name).collect(), (layer.trim().parse().unwrap(), code_spans(uses).map(Into::into).collect()))
    };
    rows.map(row).collect()
}

/// Those of its tests are left out.
fn dependencies(name: &str) -> BTreeSet<String> {
    let manifest: toml::Table = read(&format!("crates/{name}/Cargo.toml")).parse().unwrap();
    let targets = manifest.get("target").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::values);
    let lists = targets.filter_map(|target| target.get("dependencies")).chain([&manifest["dependencies"]]);
    lists.flat_map(|list| list.as_table().unwrap().keys().cloned()).collect()
}

/// Each source file that is shipped, without its tests.
fn product_code() -> Vec<(String, String)> {
    let is_product = |path: &String| {
        let is_tool = ["crates/bench/", "crates/fit/", "crates/fuzz/"].iter().any(|tool| path.starts_with(tool));
        path.ends_with(".rs") && !path.contains("/tests") && !is_tool
    };
    let code = |path: &str| read(path).split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
    files("crates").into_iter().filter(is_product).map(|path| (path.clone(), code(&path))).collect()
}

fn first_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

#[test]
fn each_crate_uses_just_the_crates_of_its_row_and_those_are_in_lower_layers() {
    let crates = crates();
    let folders = fs_err::read_dir(in_repository("crates")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(BTreeSet::from_iter(folders), crates.keys().map(Into::into).collect());
    for (name, (layer, drawn)) in &crates {
        let ours = dependencies(name).into_iter().filter_map(|used| Some(used.strip_prefix("skillhold-")?.to_owned()));
        assert_eq!(&BTreeSet::from_iter(ours.filter(|used| used != "model" && used != "os")), drawn, "{name}");
        assert!(drawn.iter().all(|used| crates[used].0 < *layer), "{name} uses a crate that is not below it");
    }
}

#[test]
fn what_is_kept_to_a_few_places_is_nowhere_else() {
    let rules: [(&[&str], &[&str]); 7] = [
        (
            &[
                "cfg(unix",
                "cfg!(unix",
                "(windows)",
                "target_os",
                "target_family",
                "std::os::",
                "fs_err::os::",
                "rustix::",
                "consts::OS",
            ],
            &["os/", "sandbox/"],
        ),
        (&["env::var", "env::args", "env::current_dir"], &["cli/", "store/src/faults.rs", "os/src/lib.rs"]),
        (&["println!", "anstream", "use inquire"], &["cli/"]),
        (
            &["async fn", "async move", "async {"],
            &["serve/", "postgres/", "os/src/process.rs", "probe/src/recorder.rs", "evolve/src/usage_store/postgres/"],
        ),
        (&["unsafe_code"], &["sandbox/src/linux/mod.rs"]),
        (&["ureq::"], &["install/"]),
        (
            &["rusqlite::"],
            &["store/", "graph/", "evolve/src/usage_store/", "route/src/vectors.rs", "audit/src/cache.rs"],
        ),
    ];
    let mut strays = Vec::new();
    for (path, code) in product_code() {
        let inner = &path["crates/".len()..];
        let closed = rules.iter().filter(|(_, places)| !places.iter().any(|place| inner.starts_with(place)));
        let mut words = Vec::from_iter(closed.flat_map(|(words, _)| words.iter()));
        if inner.starts_with("model/") || inner.starts_with("permit/") {
            words.extend(&["fs_err", "std::fs", "std::net::Tcp", "std::process"]);
        }
        strays.extend(words.into_iter().filter(|word| code.contains(**word)).map(|word| format!("{path}: {word}")));
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn each_module_that_it_names_is_there() {
    let page = read("docs/architecture.md");
    let crates = crates();
    let named =
        code_spans(&page).filter_map(|span| span.split_once("::")).filter(|(name, _)| crates.contains_key(*name));
    let is_there = |(name, inner): &(&str, &str)| {
        let path = format!("crates/{name}/src/{}", inner.replace("::", "/"));
        in_repository(&path).is_dir() || in_repository(&format!("{path}.rs")).is_file()
    };
    let (there, missing): (Vec<_>, Vec<_>) = named.partition(is_there);
    assert_eq!(missing, []);
    assert!(there.len() > 20);
}

#[test]
fn a_service_uses_only_those_above_it() {
    let page = read("docs/architecture.md");
    let order = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix("| `app::")).map(first_word));
    let place = |service: &str| order.iter().position(|listed| *listed == service);
    for (path, code) in product_code() {
        let Some(service) = path.strip_prefix("crates/app/src/").map(first_word) else { continue };
        assert!(service == "lib" || place(service).is_some(), "{service} is not in the table");
        for used in code.split("crate::").skip(1).map(first_word) {
            assert!(place(used).is_some() && place(used) <= place(service), "{path} uses `{used}`");
        }
    }
}

#[test]
fn a_public_type_has_a_name_of_its_own_and_at_most_fifty_methods() {
    let mut places = BTreeMap::<String, Vec<String>>::new();
    let mut methods = BTreeMap::<(String, String), usize>::new();
    for (path, code) in product_code() {
        let mut owner = None;
        for line in code.lines() {
            if let Some(name) = ["pub struct ", "pub enum ", "pub trait "].iter().find_map(|it| line.strip_prefix(it)) {
                places.entry(first_word(name).into()).or_default().push(path.clone());
            } else if line.starts_with("impl") && !line.contains(" for ") {
                let name = line.split(' ').skip(1).map(first_word).find(|word| !word.is_empty()).unwrap();
                owner = Some((path.split('/').nth(1).unwrap().to_owned(), name.to_owned()));
            } else if line == "}" {
                owner = None;
            } else if line.starts_with("    ") && !line.starts_with("     ") && line.contains(" fn ") {
                owner.iter().for_each(|owner| *methods.entry(owner.clone()).or_default() += 1);
            }
        }
    }
    assert!(places.len() > 100 && methods.values().any(|count| *count > 20));
    // Each system has its own `Sandbox`, and a build has only one.
    places.retain(|name, files| files.len() > 1 && name != "Sandbox");
    methods.retain(|_, count| *count > 50);
    assert_eq!((places, methods), Default::default());
}
