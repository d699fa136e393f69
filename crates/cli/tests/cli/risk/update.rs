//! `graph update`, against a scripted stand-in for the publishers.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::catalogues::{self, cve, nvd};
use super::confidence;
use crate::server::{Asked, Server};
use crate::world::{Run, World, strings};

/// A word of each path, and the file that is there.
const PLACES: [(&str, &str); 11] = [
    ("/data/xml/cwec_latest.xml.zip", "cwe.xml"),
    ("/stix-capec.json", "capec.json"),
    ("/enterprise-attack.json", "attack.json"),
    ("/d3fend-full-mappings.json", "mappings.json"),
    ("/d3fend.json", "d3fend.json"),
    ("/known_exploited_vulnerabilities.json", "kev.json"),
    ("/PyPI/all.zip", "pypi.json"),
    ("/npm/all.zip", "npm.json"),
    ("/epss_scores-current.csv.gz", "epss.csv"),
    ("/nvdcve-2.0-", "nvd.json"),
    ("/cvelistV5/", "cve5.json"),
];

/// `exception` may give a status and a body of its own.
pub(crate) fn publishers(exception: impl Fn(&Asked) -> Option<(u16, String)> + Send + Sync + 'static) -> Server {
    let files = BTreeMap::from_iter(catalogues::all());
    Server::with_header("retry-after: 0\r\netag: \"1\"".into(), move |asked| {
        let place = PLACES.iter().find(|(word, _)| asked.path.contains(word));
        let (status, body) = exception(asked).unwrap_or_else(|| match place {
            Some(_) if asked.headers.get("if-none-match").is_some_and(|tag| tag == "\"1\"") => (304, String::new()),
            Some((_, name)) => (200, files[name].clone()),
            None => (404, String::new()),
        });
        (status, "application/octet-stream", body.into_bytes())
    })
}

fn update(world: &World, server: &Server, words: &str) -> Run {
    world.run(&format!("graph update --base-url {} {words}", server.url))
}

#[test]
fn it_gets_what_an_audit_needs_and_then_only_what_has_changed() {
    let world = World::new();
    let server = publishers(|_| None);
    let report = update(&world, &server, "--json").exits(0).json()["data"].take();
    assert_eq!(strings(&report["catalogues"], "/name"), ["cwe", "capec", "attack", "d3fend", "kev", "osv"]);
    assert_eq!((server.asked.lock().unwrap().len(), &report["documents"]), (8, &8.into()));
    assert_eq!(confidence(&world.query("pkg:pypi/demo-kit@1.4")), "1.0 COMPLETE_CHAIN");

    assert_eq!(update(&world, &server, "--json").exits(0).json()["data"]["documents"], 0);
    let other = publishers(|_| None);
    let report = update(&world, &server, &format!("kev epss --from epss={}/ --json", other.url)).exits(0).json();
    assert_eq!(report["data"]["documents"], 1);
    assert_eq!(*other.asked.lock().unwrap(), ["/epss_scores-current.csv.gz"]);
    update(&world, &server, "--all --fresh").exits(0).says("is not endorsed or certified by the NVD");
    world.run("graph query CVE-2099-0005").exits(0);
    update(&world, &server, "--offline").says("forbids").exits(5);
}

#[test]
fn a_busy_server_is_asked_a_few_times_and_a_failure_changes_nothing() {
    let world = World::new();
    let asked = AtomicUsize::new(0);
    let shy = publishers(move |_| (asked.fetch_add(1, Ordering::Relaxed) < 2).then(|| (429, String::new())));
    update(&world, &shy, "cwe").exits(0);

    let before = world.tree("home/.cache/skillhold/graph");
    for (status, body, code, cause, times) in [
        (503, "", 5, "503", 4),
        (403, "", 5, "403", 1),
        (404, "", 5, "--from osv=URL", 1),
        (200, "<html>Log in to this network</html>", 2, "no catalogue in it", 1),
    ] {
        let server = publishers(move |asked| asked.path.contains("npm").then(|| (status, body.into())));
        update(&world, &server, "").exits(code).says("npm/all.zip").says(cause).says("was not changed");
        assert_eq!(server.asked.lock().unwrap().iter().filter(|path| path.contains("npm")).count(), times);
        assert!(world.tree("home/.cache/skillhold/graph") == before);
    }
}

#[test]
fn nvd_gives_its_feeds_once_and_then_pages_of_changes_at_its_own_pace() {
    let world = World::new();
    let pages = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&pages);
    let server = publishers(move |asked| {
        let index = asked.query.split_once("startIndex=")?.1;
        noted.lock().unwrap().push((Instant::now(), asked.query.clone()));
        Some((200, nvd(&[cve(&format!("CVE-2099-100{index}"), &[], "2099-01-01T00:00:00")], 2)))
    });
    update(&world, &server, "nvd").exits(0);
    assert!(server.asked.lock().unwrap()[0].ends_with("nvdcve-2.0-2002.json.zip") && pages.lock().unwrap().is_empty());

    server.asked.lock().unwrap().clear();
    assert_eq!(update(&world, &server, "nvd --json").exits(0).json()["data"]["nodes"]["cve"], 5);
    assert_eq!(*server.asked.lock().unwrap(), ["/rest/json/cves/2.0"; 2]);
    let pages = pages.lock().unwrap();
    assert!(pages[0].1.starts_with("lastModStartDate=") && pages[1].0 - pages[0].0 >= Duration::from_secs(6));
}
