//! `graph update`, against a scripted stand-in for the publishers.

use std::collections::BTreeMap;
use std::net::TcpListener;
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
fn a_busy_server_is_asked_a_few_times_and_an_update_that_gets_nothing_changes_nothing() {
    let world = World::new();
    let down = publishers(|_| Some((403, String::new())));
    update(&world, &down, "cwe kev osv").exits(5).says("cwec_latest").says("CISA KEV, OSV failed too");
    world.run("graph stats").exits(2);
    let asked = AtomicUsize::new(0);
    let shy = publishers(move |_| (asked.fetch_add(1, Ordering::Relaxed) < 2).then(|| (429, String::new())));
    update(&world, &shy, "cwe").exits(0);

    let before = world.tree("home/.cache/skillhold/graph");
    for (status, body, code, cause, times) in [
        (503, "", 5, "503", 4),
        (403, "", 5, "403", 1),
        (404, "", 5, "--from capec=URL", 1),
        (200, "<html>Log in to this network</html>", 2, "no catalogue in it", 1),
    ] {
        let server = publishers(move |_| Some((status, body.into())));
        update(&world, &server, "capec").exits(code).says("stix-capec.json").says(cause).says("was not changed");
        assert_eq!(server.asked.lock().unwrap().len(), times);
        assert!(world.tree("home/.cache/skillhold/graph") == before);
    }
}

#[test]
fn a_publisher_that_fails_costs_only_its_own_catalogue() {
    let world = World::new();
    let blocked = publishers(|asked| asked.path.contains("known_exploited").then(|| (403, String::new())));
    let report = update(&world, &blocked, "--json").exits(5).json()["data"].take();
    assert_eq!(strings(&report["catalogues"], "/name"), ["cwe", "capec", "attack", "d3fend", "osv"]);
    assert_eq!(strings(&report["failed"], "/catalogue"), ["kev", "kev"]);
    assert_eq!(world.query("pkg:pypi/demo-kit@1.4")["status"], "ok");
    update(&world, &blocked, "").exits(5).says("CISA KEV is not up to date").says("graph update kev");
    assert!(world.run("graph stats --json").exits(0).json()["data"].get("failed").is_none());

    update(&world, &publishers(|_| None), "kev").exits(0);
    let nodes = || world.run("graph stats --json").json()["data"]["nodes"].take();
    let whole = nodes();
    assert!(whole["kev"].is_u64());
    update(&world, &blocked, "").exits(5);
    update(&world, &blocked, "--fresh").exits(5).says("would lose CISA KEV").says("was not changed");
    assert_eq!(nodes(), whole);
}

#[test]
fn a_machine_that_gets_no_answers_is_patient_only_once() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let words = format!("graph update cwe capec attack --base-url http://{}", listener.local_addr().unwrap());
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    std::thread::spawn(move || listener.incoming().for_each(|_hung_up| _ = counted.fetch_add(1, Ordering::Relaxed)));
    World::new().run(&words).exits(5).says("MITRE CAPEC, MITRE ATT&CK failed too");
    assert_eq!(calls.load(Ordering::Relaxed), 4 + 1 + 1);
}

#[test]
fn nothing_stays_of_a_file_that_breaks_off() {
    let world = World::new().with_graph();
    let record = |id, ecosystem| catalogues::advisory(id, ecosystem, "late", "2.0.0", None);
    let files = BTreeMap::from_iter(catalogues::all());
    let server = publishers(move |asked| match asked.path.rsplit_once("osv-vulnerabilities/") {
        Some((_, "PyPI/all.zip")) => Some((200, format!("[{}, {{", record("PYSEC-2099-7", "PyPI")))),
        Some(_) => Some((200, format!("[{}]", record("PYSEC-2099-8", "npm")))),
        None if asked.path.contains("mappings") => Some((404, String::new())),
        None if asked.path.contains("d3fend") => Some((200, files["d3fend.json"].replace("D3-AA", "D3-ZZ"))),
        None => None,
    });
    let chain = || world.query("CWE-78")["data"]["chain"].take();
    let before = chain();
    let report = update(&world, &server, "d3fend osv --json").exits(5).json()["data"].take();
    assert_eq!(strings(&report["failed"], "/catalogue"), ["d3fend", "d3fend", "osv"]);
    assert_eq!((&report["documents"], chain()), (&1.into(), before));
    for (package, status) in [("pypi/late", "empty"), ("npm/late", "ok"), ("pypi/demo-kit", "ok")] {
        assert_eq!(world.query(&format!("pkg:{package}"))["status"], status, "{package}");
    }
    // It is asked for in full again, and so fails again.
    update(&world, &server, "osv").exits(2).says("cut short");
}

#[test]
fn the_newest_places_come_first_and_an_old_mirror_still_serves() {
    let world = World::new();
    let server = publishers(|_| None);
    update(&world, &server, "d3fend kev").exits(0);
    let newest = [
        "/ontologies/d3fend.json",
        "/api/ontology/inference/d3fend-full-mappings.json",
        "/cisagov/kev-data/develop/known_exploited_vulnerabilities.json",
    ];
    assert_eq!(*server.asked.lock().unwrap(), newest);
    let old =
        publishers(move |asked| newest.iter().any(|path| asked.path.ends_with(path)).then(|| (404, String::new())));
    let words = format!("graph update d3fend kev --fresh --json --from kev={0} --from d3fend={0}/under", old.url);
    assert_eq!(world.run(&words).exits(0).json()["data"]["documents"], 3);
    assert!(old.asked.lock().unwrap().contains(&"/under/ontologies/d3fend/1.3.0/d3fend.json".into()));
}

#[test]
fn from_takes_the_whole_url_of_each_file() {
    let world = World::new();
    let files = BTreeMap::from_iter(catalogues::all());
    let server = Server::start(move |asked| {
        let name = asked.path.rsplit('/').next().unwrap();
        let file = files.get(name).or(files.get("kev.json").filter(|_| ["/feeds/kev", "/get"].contains(&&*asked.path)));
        (if file.is_some() { 200 } else { 404 }, "text/plain", file.cloned().unwrap_or_default().into_bytes())
    });
    let from = |words: &str| world.run(&format!("graph update --fresh {}", words.replace("URL", &server.url)));
    let report = from("osv --json --from osv=URL/a/pypi.json --from osv=URL/npm.json").exits(0).json();
    assert_eq!(*server.asked.lock().unwrap(), ["/a/pypi.json", "/npm.json"]);
    assert!(["osv_pypi", "osv_npm"].iter().all(|key| report["data"]["nodes"][key].is_u64()));
    for place in ["kev.json", "feeds/kev", "get?name=kev"] {
        assert!(from(&format!("kev --json --from kev=URL/{place}")).exits(0).json()["data"]["nodes"]["kev"].is_u64());
    }
    from("kev --from kev=URL/none.json").exits(5).says("/none.json");
    // Naming a place for an optional catalogue asks for it.
    update(&world, &publishers(|_| None), &format!("--from epss={}/epss.csv", server.url)).exits(0).says("FIRST EPSS");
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
