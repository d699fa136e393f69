//! `graph query`, KGCS's requests and `explain_risk`.

use serde_json::{Value, json};

use super::catalogues::{CRITERIA, PLATFORM, advisory, cve, nvd};
use super::{CORRELATION_ID, confidence, request};
use crate::serve::Session;
use crate::world::{World, strings};

/// The lists of a chain, each as one string.
fn layers(envelope: &Value) -> [String; 5] {
    ["cwe", "capec", "attack", "mitigations", "d3fend"]
        .map(|key| strings(&envelope["data"]["chain"][key], "").join(" "))
}

#[test]
fn every_kind_of_subject_leads_along_every_branch() {
    let world = World::new().with_graph();
    let whole = ["CWE-78 CWE-502", "CAPEC-1 CAPEC-3", "T1001 T1002.001", "M1001", "D3-AA"];
    for subject in ["CVE-2099-0001", "cve-2099-0001", PLATFORM, "cpe:/a:acme:tool:1.2", CRITERIA] {
        assert_eq!(layers(&world.query(subject)), whole, "{subject}");
    }
    for subject in ["CWE-78", "command-from-input", "pkg:pypi/demo-kit@1.4", "GHSA-4444-4444-4444"] {
        assert_eq!(layers(&world.query(subject))[..2], ["CWE-78", "CAPEC-1"], "{subject}");
    }
    assert_eq!(layers(&world.query("CVE-2099-0005"))[2], "T1003");
    let sources = strings(&world.query("CVE-2099-0001")["provenance"], "/source").join(", ");
    assert_eq!(sources, "CISA KEV, FIRST EPSS, MITRE ATT&CK, MITRE CAPEC, MITRE CWE, MITRE D3FEND, NVD, OSV");
    insta::assert_snapshot!(world.run("graph query CVE-2099-0001").exits(0).stdout);
}

#[test]
fn versions_are_compared_in_the_order_of_their_own_kind() {
    let world = World::new().with_graph();
    for (version, status) in [("1.1", "empty"), ("1.2", "ok"), ("1.9.9", "ok"), ("1.10", "empty"), ("*", "ok")] {
        assert_eq!(world.query(&PLATFORM.replace("1.9", version))["status"], status, "{version}");
    }
    for (package, advisories) in [
        ("pypi/Demo.Kit@1.5rc1", "GHSA-2222-2222-2222 GHSA-3333-3333-3333 PYSEC-2099-1"),
        ("pypi/demo-kit@1.5", "GHSA-3333-3333-3333"),
        ("pypi/demo-kit@1.10", ""),
        ("npm/%40demo/kit@2.0.0-rc.1", "GHSA-4444-4444-4444"),
        ("npm/@demo/kit@2.0.0", ""),
        ("npm/demo-kit@1.0.0", ""),
    ] {
        let mut found = strings(&world.query(&format!("pkg:{package}"))["data"]["advisories"], "/id");
        found.sort();
        assert_eq!(found.join(" "), advisories, "{package}");
    }
}

#[test]
fn each_basis_has_its_meaning() {
    let world = World::with_kit(&["a"]).with_graph();
    for (words, expected) in [
        ("CVE-2099-0001", "1.0 COMPLETE_CHAIN"),
        ("CWE-502", "0.6 PARTIAL_CHAIN partial_chain missing_hop:attack missing_hop:defence"),
        ("CVE-2099-0002 --intent vuln_lookup", "0.8 PARTIAL_CHAIN partial_chain missing_hop:cwe"),
        ("T1001", "1.0 COVERAGE_MAP"),
        ("T1002.001", "0.8 COVERAGE_MAP missing_frameworks (2/3)"),
        ("T1003", "0.0 NO_MATCH no_results"),
        ("CVE-2099-9999", "0.0 NO_MATCH no_results"),
        ("nonsense", "0.0 NO_MATCH query_failed"),
        // One CVE at 1.0, one technique at 1.0, and no defence at 0.
        ("CVE-2099-0005 --intent mixed", "0.67 MULTI_AGENT_AVERAGE no_results"),
        ("CVE-2099-0005 --combine minimum", "0.0 MULTI_AGENT_MINIMUM no_results"),
        // Two techniques at 1.0, and then three defences at 1.0.
        ("CWE-78 --combine weighted", "1.0 MULTI_AGENT_WEIGHTED"),
        // No defence is no row, and so has no weight.
        ("CVE-2099-0005 --combine weighted", "1.0 MULTI_AGENT_WEIGHTED no_results"),
    ] {
        assert_eq!(confidence(&world.query(words)), expected, "{words}");
    }
    assert_eq!(confidence(&world.run("graph stats --json").json()), "1.0 VALIDATED_BY_SHACL");
    world.run("add ../kit -a claude -y").exits(0);
    assert_eq!(confidence(&world.run("show a --json").json()), "1.0 SINGLE_HOP");

    // An answer is as old as its feed, however new the other catalogues are.
    world.write("data/nvd.json", nvd(&[cve("CVE-2099-0001", &["CWE-78"], "2020-01-01T00:00:00")], 1));
    world.run("graph import ../data --fresh").exits(0);
    assert_eq!(confidence(&world.query("CVE-2099-0001")), "0.9 COMPLETE_CHAIN stale_data");
    assert_eq!(confidence(&world.query("CVE-2099-9999")), "0.0 NO_MATCH no_results stale_data");
}

#[test]
fn inherited_links_come_only_when_asked_for_and_cost_confidence() {
    let world = World::new().with_graph();
    assert_eq!(layers(&world.query("CWE-502"))[1..3], ["CAPEC-3", ""]);
    let inherited = world.query("CWE-502 --inherit");
    assert_eq!(strings(&inherited["data"]["inherited"], ""), ["CAPEC-5", "T1002"]);
    assert_eq!(layers(&world.query("CWE-22 --inherit"))[..3], ["CWE-22 CWE-77", "CAPEC-2", "T1003"]);
    assert!(confidence(&inherited).starts_with("0.5 PARTIAL_CHAIN") && confidence(&inherited).contains("inherited"));
    world.run("graph query CWE-502 --inherit").exits(0).says("inherited");
    // A sub-technique rolls up to its parent, and a revoked technique leads to its successor.
    assert_eq!(strings(&world.query("CWE-78 --inherit")["data"]["inherited"], ""), ["T1002", "T1003"]);
    world.run("graph query T1009").exits(1).says("T1003 has taken its place");
}

#[test]
fn a_kgcs_request_gets_kgcs_shapes() {
    let world = World::new().with_graph();
    let data = |flags, intent, payload| {
        let mut envelope = world.respond(flags, request(intent, payload)).exits(0).json();
        assert_eq!(envelope["correlation_id"], CORRELATION_ID);
        envelope["data"].take()
    };
    for payload in [json!({ "cpeName": PLATFORM }), json!({ "cpe": PLATFORM }), json!({ "cpe": CRITERIA })] {
        let found = &data("", "vuln_lookup", payload)["vulnerabilities"][0];
        assert_eq!(found["platforms"][0]["matchCriteriaId"], CRITERIA);
        assert_eq!(found["weakness"], json!({ "cweId": "CWE-78", "name": "Weakness 78", "abstraction": "Base" }));
        assert_eq!(found["scores"], json!([{ "scoreId": "CVE-2099-0001_3.1", "version": "3.1", "baseScore": 8.1 }]));
        assert_eq!(
            found["applicability"]["configurations"][0]["nodes"][0]["criteria"][0]["versionEndExcluding"],
            "1.10"
        );
    }
    let paths = data("--inherit", "attack_path", json!({ "cweId": "CWE-502" }));
    let path = json!({
        "weakness_id": "CWE-502", "attack_pattern_id": "CAPEC-3", "technique_id": "T1002",
        "mapping_type": "inherited_via_parent_capec", "mapped_attack_pattern_id": "CAPEC-5", "hierarchy_depth": 1,
    });
    assert_eq!((&paths["attack_paths"], &paths["techniques"][0]["tactic"]), (&json!([path]), &json!("Name of TA0001")));
    let coverage = data("-", "coverage_map", json!({ "attackId": "T1001" }));
    assert_eq!(coverage["mitigations"], json!([{ "d3fendId": "D3-AA", "name": "Fence" }]));
    assert_eq!(coverage["summary"]["has_coverage"], true);
    let mixed = data("", "mixed", json!({ "cveId": "CVE-2099-0001" }));
    assert_eq!(strings(&mixed["techniques"], "/id"), ["T1001", "T1002.001"]);
    assert_eq!(
        (&mixed["vulnerabilities"][0]["cveId"], &mixed["mitigations"]),
        (&json!("CVE-2099-0001"), &coverage["mitigations"])
    );

    let mut near = request("attack_path", json!({ "cweId": "CWE-78" }));
    near["constraints"] = json!({ "max_hops": 2 });
    assert_eq!(confidence(&world.respond("", near).json()), "0.8 PARTIAL_CHAIN partial_chain missing_hop:attack");
}

#[test]
fn a_wrong_question_gets_an_envelope_that_names_the_fault() {
    let world = World::new();
    world.run("graph query CWE-78").exits(2).says("no risk graph").says("graph update");
    let world = world.with_graph();
    let good = request("vuln_lookup", json!({ "cveId": "CVE-2099-0001" })).to_string();
    for (old, new, cause) in [
        ("\"1.0\"", "\"2.0\"", "must be \"1.0\""),
        ("vuln_lookup", "guess", "guess"),
        ("vuln_lookup", "coverage_map", "needs `attackId`"),
        ("CVE-2099-0001", "CWE-78", "is no `cveId`"),
        ("\"agent\"", "\"more\":1,\"agent\"", "more"),
    ] {
        let envelope = world.respond("", good.replace(old, new)).exits(2).json();
        assert!(envelope["errors"][0].as_str().unwrap().contains(cause), "{envelope}");
        assert_eq!((&envelope["correlation_id"], &envelope["data"]), (&json!(CORRELATION_ID), &json!({})));
    }
    assert_eq!(world.respond("", "").exits(2).json()["status"], "error");
    world.run("graph query M1001").exits(2).says("is where chains end");
    world.run("graph query CWE-78 --intent coverage_map").exits(2).says("takes an ATT&CK technique");
    world.run("graph query pkg:cargo/a@1").exits(2).says("cargo");
}

#[test]
fn explain_risk_tells_a_model_what_to_do() {
    let world = World::new();
    let mut session = Session::initialized(&world);
    assert_eq!(session.call("explain_risk", json!({ "id": "CWE-502" }))["isError"], true);
    let world = world.with_graph();
    let result = session.call("explain_risk", json!({ "id": "pkg:pypi/demo-kit@1.4" }));
    assert_eq!(result["structuredContent"]["data"], world.query("pkg:pypi/demo-kit@1.4")["data"]);
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(text.contains("Do 1: ") && text.contains("1.10") && text.contains("D3-AA Fence"), "{text}");
}

#[test]
fn each_package_of_an_advisory_has_its_own_fix_and_a_limit_counts_flaws() {
    let world = World::new().with_graph();
    let mut shared = advisory("GHSA-5555-5555-5555", "PyPI", "small", "1.1", None);
    let other = advisory("GHSA-5555-5555-5555", "npm", "large", "27.0.0", None)["affected"][0].take();
    shared["affected"].as_array_mut().unwrap().push(other);
    world.write("shared.json", shared.to_string());
    world.run("graph import ../shared.json").exits(0);
    world.run("graph query GHSA-5555-5555-5555").says("pkg:pypi/small to 1.1").says("pkg:npm/large to 27.0.0");

    let limited = world.query("pkg:pypi/demo-kit@1.4 --limit 1");
    let flaws = std::collections::BTreeSet::from_iter(strings(&limited["data"]["advisories"], "/flaw"));
    assert!(flaws.len() == 1 && confidence(&limited).contains("truncated"), "{limited}");
    assert!(strings(&limited["data"]["vulnerabilities"], "/id").iter().all(|id| flaws.contains(id)));
}
