//! `graph import`.

use serde_json::{Value, json};

use super::catalogues::{self, advisory, cve, nvd};
use super::confidence;
use crate::world::{World, strings};

const GRAPH: &str = "home/.cache/skillhold/graph";

fn counts(world: &World) -> [Value; 2] {
    let stats = world.run("graph stats --json").exits(0).json();
    ["nodes", "edges"].map(|key| stats["data"][key].clone())
}

#[test]
fn it_counts_what_it_takes_and_drops_and_shows_the_notices() {
    let world = World::new().with_graph();
    world.write("data/deep/notes.txt", "no catalogue");
    world.write("data/deep/package.json", r#"{"id": 1, "objects": [], "results": 3}"#);
    let report = world.run("graph import ../data --fresh --json").exits(0).json()["data"].take();
    let loss = |one: &Value| format!("{} {} {}", one["catalogue"], one["reason"], one["count"]).replace('"', "");
    assert_eq!(
        Vec::from_iter(report["dropped"].as_array().unwrap().iter().map(loss)).join(", "),
        "cwe retired 1, capec dead_end 1, attack retired 1, attack dead_end 1, attack no_tactic 1, \
         attack no_single_parent 1, nvd placeholder_cwe 1, nvd unknown_cwe 1"
    );
    assert_eq!(
        ["cwe", "technique", "subtechnique", "cve", "osv_pypi"].map(|key| &report["nodes"][key]),
        [4, 3, 1, 3, 3]
    );
    assert_eq!(strings(&report["skipped"], "").len(), 2);
    world.run("graph stats").exits(0).says("is not endorsed or certified by the NVD").says("The MITRE Corporation");
    world.run("graph stats -v").exits(0).says("3 techniques, 1 sub-technique,").says("1 placeholder for a CWE");
}

#[test]
fn a_catalogue_is_told_by_its_content_however_it_is_packed_or_saved() {
    let world = World::new().with_graph();
    let expected = counts(&world);
    for (at, (_, text)) in catalogues::all().into_iter().enumerate() {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        world.write(&format!("saved/{at}"), if at % 2 == 0 { marked.into_bytes() } else { wide });
    }
    world.tool("gzip", &["saved/0", "saved/5"]);
    world.tool("tar", &["czf", "all.dat", "saved"]);
    for path in ["saved", "all.dat"] {
        world.run(&format!("graph import ../{path} --fresh")).exits(0);
        assert_eq!(counts(&world), expected, "{path}");
    }
    // One file at a time, in any order, comes to the same.
    world.remove(GRAPH);
    for (name, _) in catalogues::all().into_iter().rev() {
        world.run(&format!("graph import ../data/{name}"));
    }
    assert_eq!(counts(&world), expected);
}

#[test]
fn a_bad_file_is_named_and_leaves_the_old_graph_in_use() {
    let world = World::new().with_graph();
    world.write("new.json", nvd(&[cve("CVE-2099-0007", &[], "2099-01-01T00:00:00")], 1));
    world.tool("gzip", &["-k", "data/nvd.json"]);
    let packed = fs_err::read(world.path("data/nvd.json.gz")).unwrap();
    let cut = |bytes: &[u8]| bytes[..bytes.len() - 9].to_vec();
    let huge = format!(r#"{{"resultsPerPage": 1, "vulnerabilities": [{{"cve": "{}"}}]}}"#, "a".repeat(33 << 20));
    let mut cases = vec![
        (cut(&packed), "cut short or damaged"),
        (b"PK\x03\x04 and no more".to_vec(), "cut short or damaged"),
        (Vec::new(), "no catalogue in it"),
        (b"<html><body>Please log in</body></html>".to_vec(), "no catalogue in it"),
        (br#"{"CVE_data_type": "CVE", "CVE_Items": []}"#.to_vec(), "no catalogue in it"),
        (br#"{"type": "bundle", "objects": [1]}"#.to_vec(), "no record that can be read"),
        (huge.into_bytes(), "32 MiB for one record"),
    ];
    let whole = catalogues::all().into_iter().filter(|(name, _)| *name != "epss.csv");
    cases.extend(whole.map(|(_, text)| (text.as_bytes()[..text.len() - 1].to_vec(), "cut short or damaged")));
    let before = world.tree(GRAPH);
    for (bytes, cause) in cases {
        world.write("bad", bytes);
        world.run("graph import ../new.json ../bad").exits(2).says("../bad").says(cause).says("was not changed");
        assert!(world.tree(GRAPH) == before, "{cause}");
    }
    world.run("graph import ../none").exits(2).says("does not exist");
    assert_eq!(confidence(&world.query("CVE-2099-0001")), "1.0 COMPLETE_CHAIN");
}

#[test]
fn the_newest_record_counts_whichever_comes_first() {
    let world = World::new().with_graph();
    let mut rejected = cve("CVE-2099-0001", &[], "2099-01-01T00:00:00");
    let mut withdrawn = advisory("GHSA-4444-4444-4444", "npm", "@demo/kit", "2", None);
    rejected["cve"]["vulnStatus"] = json!("Rejected");
    withdrawn["withdrawn"] = json!("2099-01-01T00:00:00Z");
    withdrawn["modified"] = json!("2099-01-01T00:00:00Z");
    world.write("newer/nvd.json", nvd(&[rejected, cve("CVE-2099-0002", &["CWE-77"], "2099-01-01T00:00:00")], 2));
    world.write("newer/osv.json", withdrawn.to_string());
    let old =
        json!({ "catalogVersion": "0", "dateReleased": "2020-01-01", "vulnerabilities": [{ "cveID": "CVE-2020-1" }] });
    world.write("newer/kev.json", old.to_string());
    for paths in ["../newer", "../data", "../data ../newer --fresh", "../newer ../data --fresh"] {
        world.run(&format!("graph import {paths}")).exits(0);
        assert_eq!(world.query("CVE-2099-0002")["data"]["chain"]["cwe"], json!(["CWE-77"]), "{paths}");
        world.run(&format!("graph query {}", catalogues::PLATFORM)).exits(1);
        world.run("graph query pkg:npm/@demo/kit@1.0.0").exits(1);
        world.run("graph query CVE-2020-1").exits(1);
    }
}

#[test]
fn a_part_of_a_graph_answers_and_a_damaged_one_can_be_replaced() {
    let world = World::new().with_graph();
    world.run("graph import ../data/cwe.xml --fresh").exits(0);
    assert!(confidence(&world.query("CWE-78")).contains("missing_catalogue:capec"));
    world.run("graph query CVE-2099-0001").exits(1).says("the graph lacks NVD");

    world.write(&format!("{GRAPH}/v1.db"), "damaged");
    world.run("graph query CWE-78").exits(5).says("--fresh");
    world.run("graph import ../data --fresh").exits(0);
    world.run("graph query CWE-78").exits(0);
}
