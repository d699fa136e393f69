//! Made-up catalogues in the publishers' formats.
//!
//! ```text
//! demo-kit < 1.5, acme:tool 1.2 to 1.9 → CVE-2099-0001 → CWE-78, CWE-502
//! CWE-78  → CAPEC-1 → T1001 (M1001, DET0001, D3-AA), T1002.001 (M1001), T1009 (revoked by T1003)
//! CWE-502 → CAPEC-3, whose parent CAPEC-5 → T1002
//! CWE-22, whose parent CWE-77 → CAPEC-2 → T1003
//! ```

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const CRITERIA: &str = "0A1B2C3D-0000-4000-8000-000000000001";
pub(crate) const PLATFORM: &str = "cpe:2.3:a:acme:tool:1.9:*:*:*:*:*:*:*";

fn today() -> String {
    Timestamp::now().strftime("%FT00:00:00.000Z").to_string()
}

/// Each file's name and text.
pub(crate) fn all() -> Vec<(&'static str, String)> {
    let records = [
        cve("CVE-2099-0001", &["CWE-78", "CWE-502", "NVD-CWE-Other"], &today()),
        cve("CVE-2099-0002", &[], &today()),
        cve("CVE-2099-0003", &["CWE-78", "CWE-9"], "2020-01-01T00:00:00.000"),
    ];
    let pypi = [
        advisory("GHSA-2222-2222-2222", "PyPI", "Demo_Kit", "1.5", Some("CVE-2099-0001")),
        advisory("PYSEC-2099-1", "PyPI", "demo-kit", "1.5", Some("CVE-2099-0001")),
        advisory("GHSA-3333-3333-3333", "PyPI", "demo-kit", "1.10", None),
    ];
    let exploited = json!({ "cveID": "CVE-2099-0001", "requiredAction": "Apply the update." });
    let listed = json!({
        "dataType": "CVE_RECORD",
        "cveMetadata": { "cveId": "CVE-2099-0005", "state": "PUBLISHED", "dateUpdated": today() },
        "containers": { "cna": {}, "adp": [{ "problemTypes": [{ "descriptions": [{ "cweId": "CWE-77" }] }] }] },
    });
    let bound = |value: &str| json!({ "type": "literal", "value": value });
    let row = json!({ "off_tech_id": bound("T1001"), "def_tech": bound("http://d3fend.example/d3fend.owl#Fence") });
    let defence = json!({ "@id": "d3f:Fence", "d3f:d3fend-id": "D3-AA", "rdfs:label": "Fence" });
    vec![
        ("cwe.xml", cwe()),
        ("capec.json", capec()),
        ("attack.json", attack()),
        ("mappings.json", json!({ "head": { "vars": ["def_tech"] }, "results": { "bindings": [row] } }).to_string()),
        ("d3fend.json", json!({ "@graph": [defence] }).to_string()),
        ("nvd.json", nvd(&records, records.len())),
        ("cve5.json", listed.to_string()),
        ("pypi.json", json!(pypi).to_string()),
        ("npm.json", advisory("GHSA-4444-4444-4444", "npm", "@demo/kit", "2.0.0", None).to_string()),
        (
            "kev.json",
            json!({ "catalogVersion": "1", "dateReleased": today(), "vulnerabilities": [exploited] }).to_string(),
        ),
        (
            "epss.csv",
            format!("#model_version:v1,score_date:{}\ncve,epss,percentile\nCVE-2099-0001,0.25,0.75\n", today()),
        ),
    ]
}

fn cwe() -> String {
    let weakness = |id: u32, status: &str, parent: Option<u32>, pattern: Option<u32>| {
        let parent = parent.map(|id| format!(r#"<Related_Weakness Nature="ChildOf" CWE_ID="{id}" View_ID="1000"/>"#));
        let pattern = pattern.map(|id| format!(r#"<Related_Attack_Pattern CAPEC_ID="{id}"/>"#));
        format!(
            r#"<Weakness ID="{id}" Name="Weakness {id}" Abstraction="Base" Status="{status}">
              <Description>About {id}.</Description>
              <Related_Weaknesses>{}</Related_Weaknesses>
              <Potential_Mitigations>
                <Mitigation><Description>Mend {id} &amp; test.</Description></Mitigation>
              </Potential_Mitigations>
              <Related_Attack_Patterns>{}</Related_Attack_Patterns>
            </Weakness>"#,
            parent.unwrap_or_default(),
            pattern.unwrap_or_default(),
        )
    };
    let all = [
        weakness(9, "Deprecated", None, None),
        weakness(77, "Draft", None, Some(2)),
        weakness(78, "Stable", None, Some(1)),
        weakness(22, "Draft", Some(77), None),
        weakness(502, "Draft", None, Some(3)),
    ];
    let date = Timestamp::now().strftime("%F");
    let root = format!(r#"<Weakness_Catalog xmlns="http://cwe.example/cwe-9" Version="9.0" Date="{date}">"#);
    format!(r#"<?xml version="1.0"?>{root}<Weaknesses>{}</Weaknesses></Weakness_Catalog>"#, all.concat())
}

/// A STIX object whose STIX id is made from its own.
fn object(kind: &str, source: &str, id: &str, more: Value) -> Value {
    let mut object = json!({
        "type": kind,
        "id": format!("{kind}--{id}"),
        "name": format!("Name of {id}"),
        "modified": today(),
        "external_references": [{ "source_name": source, "external_id": id }],
    });
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn capec() -> String {
    let pattern = |id: &str, techniques: &[&str], parents: &[&str]| {
        let mut pattern = object("attack-pattern", "capec", id, json!({ "x_capec_child_of_refs": parents }));
        let cited = techniques.iter().map(|id| json!({ "source_name": "ATTACK", "external_id": id }));
        pattern["external_references"].as_array_mut().unwrap().extend(cited);
        pattern
    };
    let objects = [
        pattern("CAPEC-1", &["T1001", "T1002.001", "T1009"], &[]),
        pattern("CAPEC-2", &["T1003"], &[]),
        pattern("CAPEC-3", &[], &["attack-pattern--CAPEC-5"]),
        pattern("CAPEC-5", &["T1002"], &[]),
    ];
    json!({ "type": "bundle", "objects": objects }).to_string()
}

fn attack() -> String {
    let own = |kind, id, more| object(kind, "mitre-attack", id, more);
    let technique = |id, phase| own("attack-pattern", id, json!({ "kill_chain_phases": [{ "phase_name": phase }] }));
    let link = |from: &str, how: &str, to: &str| {
        json!({
            "type": "relationship",
            "id": format!("relationship--{from}{to}"),
            "relationship_type": how,
            "source_ref": from,
            "target_ref": format!("attack-pattern--{to}"),
        })
    };
    let objects = [
        link("course-of-action--M1001", "mitigates", "T1001"),
        link("course-of-action--M1001", "mitigates", "T1002.001"),
        link("x-mitre-detection-strategy--DET0001", "detects", "T1001"),
        link("attack-pattern--T1002.001", "subtechnique-of", "T1002"),
        link("attack-pattern--T1009", "revoked-by", "T1003"),
        own("x-mitre-tactic", "TA0001", json!({ "x_mitre_shortname": "entry" })),
        own("course-of-action", "M1001", json!({})),
        own("x-mitre-detection-strategy", "DET0001", json!({})),
        own("attack-pattern", "T1009", json!({ "revoked": true })),
        technique("T1001", "entry"),
        technique("T1002", "entry"),
        technique("T1002.001", "entry"),
        technique("T1003", "entry"),
        // These two break shape rules: one has no tactic, and one no parent.
        technique("T1004", "unheard-of"),
        technique("T1005.001", "entry"),
    ];
    json!({ "objects": objects, "type": "bundle" }).to_string()
}

pub(crate) fn cve(id: &str, weaknesses: &[&str], modified: &str) -> Value {
    let leaf = json!({
        "vulnerable": true,
        "criteria": "cpe:2.3:a:acme:tool:*:*:*:*:*:*:*:*",
        "matchCriteriaId": CRITERIA,
        "versionStartIncluding": "1.2",
        "versionEndExcluding": "1.10",
    });
    let nodes = json!([{ "operator": "OR", "negate": false, "cpeMatch": [leaf] }]);
    let named = Vec::from_iter(weaknesses.iter().map(|id| json!({ "lang": "en", "value": id })));
    json!({ "cve": {
        "id": id,
        "lastModified": modified.trim_end_matches('Z'),
        "descriptions": [{ "lang": "en", "value": format!("About {id}.") }],
        "metrics": { "cvssMetricV31": [{ "type": "Primary", "cvssData": { "version": "3.1", "baseScore": 8.1 } }] },
        "weaknesses": [{ "source": "nvd@nist.gov", "type": "Primary", "description": named }],
        "configurations": Vec::from_iter(id.ends_with('1').then(|| json!({ "nodes": nodes }))),
    }})
}

pub(crate) fn nvd(records: &[Value], total: usize) -> String {
    json!({ "resultsPerPage": records.len(), "totalResults": total, "vulnerabilities": records }).to_string()
}

pub(crate) fn advisory(id: &str, ecosystem: &str, name: &str, fixed: &str, alias: Option<&str>) -> Value {
    let range = json!({ "type": "ECOSYSTEM", "events": [{ "fixed": fixed }, { "introduced": "0" }] });
    let rated = id.starts_with("GHSA").then(|| json!({ "severity": "HIGH", "cwe_ids": ["CWE-78"] }));
    json!({
        "id": id,
        "modified": today(),
        "summary": "It runs its input",
        "aliases": Vec::from_iter(alias),
        "affected": [{ "package": { "ecosystem": ecosystem, "name": name }, "ranges": [range] }],
        "database_specific": rated,
    })
}
