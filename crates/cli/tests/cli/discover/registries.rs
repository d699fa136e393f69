//! Each kind of registry, as it answers and as it fails.

use serde_json::json;

use super::{FORMS, Market, TIDES, lacks, sources};
use crate::server::Server;
use crate::stand_ins::registries::{Kind, Mishap, Registry};
use crate::world::{Run, strings};

fn with_two_skills(kind: Kind) -> Registry {
    Registry::start(kind, vec![kind.row("acme", "tide-tables", TIDES, 900), kind.row("acme", "pdf-forms", FORMS, 5)])
}

#[test]
fn each_is_ranked_by_the_request_and_is_sent_only_its_words() {
    let market = Market::empty();
    market.world.write("project/skillhold.toml", "hosts = ['codex']\n");
    let expected = ["acme/kit@pdf-forms", "clawhub:acme/pdf-forms", "acme/kit/skills/pdf-forms#main"];
    let sent = [
        "GET /api/search?q=pdf%20forms%20%26%20more&limit=30 ",
        "GET /api/v1/search?q=pdf%20forms%20%26%20more&limit=30&nonSuspiciousOnly=true ",
        r#"POST /search? {"federation":"none","pageSize":30,"query":{"filter":{"type":["application/ai-skill","application/ai-skill+md","application/agent-skills+zip","application/agent-skills+gzip","text/markdown; profile=\"urn:air:agent-skills\""]},"text":"pdf forms & more"}}"#,
    ];
    for ((kind, source), sent) in Kind::ALL.into_iter().zip(expected).zip(sent) {
        let registry = with_two_skills(kind);
        let found = market.ask(&registry, "pdf forms & more").exits(0);
        let matches = &found.json()["data"]["matches"];
        assert_eq!(strings(matches, "/name"), ["pdf-forms", "tide-tables"], "{kind:?}");
        assert_eq!((&matches[0]["source"], &matches[0]["registry"]), (&json!(source), &json!(registry.name())));
        assert_eq!(matches[0]["description"], if kind == Kind::SkillsSh { "" } else { FORMS });
        let [request] = &registry.requests()[..] else { panic!("{kind:?}") };
        let (line, headers) = request.rsplit_once(" {\"accept\"").unwrap();
        let as_json = |line: &str| line.split_once("? ").map(|(_, body)| body.parse::<serde_json::Value>().unwrap());
        assert!(line == sent || as_json(line).is_some_and(|body| Some(body) == as_json(sent)), "{line}");
        let names = Vec::from_iter(headers.split(", \"").skip(1).map(|header| header.split('"').next().unwrap()));
        assert!(
            names.iter().all(|name| name.starts_with("content-") || ["host", "user-agent"].contains(name)),
            "{headers}"
        );
    }
}

#[test]
fn an_empty_answer_is_no_failure() {
    let market = Market::empty();
    for kind in Kind::ALL {
        let found = market.ask(&Registry::start(kind, Vec::new()), "pdf").exits(1);
        assert_eq!((&found.json()["status"], lacks(&found)), (&json!("empty"), Vec::new()), "{kind:?}");
    }
    market.ask(&market.skills_sh, "r").exits(5).says("one character");
}

#[test]
fn a_long_answer_is_read_as_far_as_the_limit_asks() {
    let market = Market::empty();
    for kind in Kind::ALL {
        let mut rows = Vec::from_iter((0..35).map(|n| kind.row("acme", &format!("tide-{n}"), TIDES, 1)));
        rows.push(kind.row("acme", "pdf-forms", FORMS, 1));
        let registry = Registry::start(kind, rows);
        let found = market.ask(&registry, "pdf forms --limit 12").exits(0);
        assert_eq!((sources(&found).len(), &found.json()["data"]["matches"][0]["name"]), (12, &json!("pdf-forms")));
        assert_eq!(registry.requests().len(), if kind == Kind::Ard { 9 } else { 1 });
    }
    let endless = Registry::start(Kind::Ard, Vec::new());
    endless.will(&[Some(Mishap::Body(r#"{"results": [], "pageToken": "again"}"#))]);
    market.ask(&endless, "pdf").exits(1);
    assert_eq!(endless.requests().len(), 2);

    let broken = Registry::start(Kind::Ard, vec![Kind::Ard.row("acme", "pdf-forms", FORMS, 1); 9]);
    broken.will(&[None, Some(Mishap::Status(400))]);
    market.ask(&broken, "pdf").exits(5).says("400");
}

#[test]
fn a_registry_that_fails_is_named_and_is_never_taken_for_an_empty_one() {
    let mishaps = [
        (Mishap::Status(500), "500"),
        (Mishap::Status(429), "too many requests"),
        (Mishap::Status(403), "403"),
        (Mishap::Body(r#"{"results": [{"slug"#), "cannot be read"),
        (Mishap::Body(r#"{"error": "moved"}"#), "cannot be read"),
        (Mishap::Body(r#"{"results": [7], "skills": [{"title": "pdf"}]}"#), "cannot be read"),
        (Mishap::Body(""), "cannot be read"),
    ];
    for kind in Kind::ALL {
        let market = Market::empty();
        let registry = with_two_skills(kind);
        for (mishap, words) in mishaps {
            registry.will(&[Some(mishap)]);
            let found = market.ask(&registry, "pdf").exits(5).says(words);
            assert_eq!(found.json()["status"], "error");
            assert_eq!(lacks(&found), [format!("registry_failed:{}", registry.name())], "{mishap:?}");
        }
        // One more try is enough here, and no failure has been cached.
        registry.will(&[Some(Mishap::Status(503)), None]);
        market.ask(&registry, "pdf").exits(0);
    }
}

#[test]
fn slow_registries_are_given_up_together_and_the_others_answer() {
    let market = Market::empty();
    let slow = Registry::start(Kind::Ard, Vec::new());
    [&market.skills_sh, &market.clawhub, &slow].iter().for_each(|registry| registry.will(&[Some(Mishap::Silence)]));
    let quick = with_two_skills(Kind::Ard);
    market.world.write("project/skillhold.toml", format!("registries = ['{}', '{}']\n", slow.url, quick.url));
    let found = Run::of(market.command("discover pdf --audit 0 --json").env("SKILLHOLD_TIMEOUT", "2")).exits(0);
    assert_eq!(lacks(&found), [slow.name(), "skills.sh", "clawhub"].map(|name| format!("registry_failed:{name}")));
    assert_eq!(found.json()["data"]["registries"][0]["error"]["code"], "timeout");
    assert_eq!(sources(&found).len(), 2);
}

#[test]
fn a_registry_is_left_alone_for_as_long_as_it_asks() {
    let market = Market::empty();
    for kind in Kind::ALL {
        let rows = vec![kind.row("acme", "pdf-forms", FORMS, 1)];
        let brief = Registry::asking_to_wait(kind, rows.clone(), 1);
        brief.will(&[Some(Mishap::Status(429)), None]);
        market.ask(&brief, "pdf").exits(0);

        let long = Registry::asking_to_wait(kind, rows, 600);
        long.will(&[Some(Mishap::Status(429)), None]);
        market.ask(&long, "pdf").exits(5).says("try again in 600 s");
        market.ask(&long, "forms --refresh").exits(5).says("try again in");
        assert_eq!(long.requests().len(), 1);
    }
}

#[test]
fn an_answer_is_kept_briefly_and_without_the_request() {
    let market = Market::empty();
    let registry = with_two_skills(Kind::SkillsSh);
    let asks = |words: &str| {
        market.ask(&registry, words).exits(0);
        registry.requests().len()
    };
    assert_eq!(["pdf zebra", "pdf zebra", "pdf", "pdf zebra --refresh"].map(asks), [1, 0, 1, 1]);
    let hints = || market.run("discover xylophone -r clawhub").stdout.contains("`--refresh`");
    assert_eq!([hints(), hints()], [false, true]);
    assert!(!format!("{:?}", market.world.tree("home")).contains("zebra"));
    market.world.tool("sh", &["-c", "touch -d '6 minutes ago' home/.cache/skillhold/registries-1/searches/*"]);
    assert_eq!(["pdf zebra --offline", "pdf zebra"].map(asks), [0, 1]);
    market.ask(&registry, "tides --offline").exits(5).says("--offline");
    assert!(registry.requests().is_empty());
}

#[test]
fn a_reply_can_name_no_place_on_this_machine_and_cannot_drive_the_terminal() {
    let market = Market::empty();
    let places = ["../kit", "/srv/kit", "file:///srv/kit", "git@git.test:kit", "--yes", "acme/kit#--force", "a/b/../c"];
    let mut rows = Vec::from_iter(places.map(|place| json!({ "name": "pdf", "skillId": "pdf", "source": place })));
    rows.extend([json!(null), json!({ "name": "../../pdf", "source": "acme/kit" })]);
    rows.push(json!({ "id": "docs.example.com/pdf", "name": "PDF \u{1b}[2J", "installs": "many" }));
    let found = market.ask(&Registry::start(Kind::SkillsSh, rows), "pdf").exits(0);
    assert_eq!(sources(&found), ["https://docs.example.com#@pdf"]);
    assert_eq!(found.json()["data"]["registries"][0]["skipped"], 9);

    let urls =
        ["file:///srv/kit", "ssh://git.test/kit", "http://plain.test/pdf.zip", "https://me:secret@cdn.test/pdf.zip"];
    let row =
        |url: &str| json!({ "identifier": "urn:air:a.test:pdf", "url": url, "description": "pdf \u{1b}[2J\nforms" });
    let ard = Registry::start(Kind::Ard, urls.into_iter().chain(["https://cdn.test/pdf.zip"]).map(row).collect());
    let shown = market.run(&format!("discover pdf --audit 0 -r {}", ard.url)).exits(0).says("pdf \\u{1b}[2J forms");
    assert!(!shown.stdout.contains('\u{1b}') && shown.stdout.contains("The best of 1 skill "), "{}", shown.stdout);
}

#[test]
fn rows_are_read_in_each_spelling_that_is_in_use() {
    let market = Market::empty();
    let rows = vec![
        json!({ "identifier": "urn:ai:github.com:a:pdf-one", "mediaType": "application/ai-skill+md",
            "url": "https://raw.githubusercontent.com/a/kit/refs/heads/main/pdf-one/SKILL.md" }),
        json!({ "identifier": "urn:air:a.test:pdf-two", "type": "application/agent-skills+zip",
            "url": "https://a.test/.well-known/agent-skills/pdf-two.zip" }),
        json!({ "identifier": "urn:air:a.test:pdf-server", "type": "application/mcp-server-card+json", "url": "https://a.test/x" }),
        json!({ "identifier": "urn:air:a.test:pdf-bare", "score": 9, "source": "https://a.test" }),
    ];
    let ard = Registry::start(Kind::Ard, rows);
    for url in [format!("{}/", ard.url), format!("{}/search", ard.url)] {
        let mut found = sources(&market.run(&format!("discover pdf --json --audit 0 -r {url}")).exits(0));
        found.sort();
        assert_eq!(found, ["a/kit/pdf-one#main", "https://a.test#@pdf-two"]);
    }

    let mirrored = json!({ "slug": "pdf", "summary": null, "install": { "kind": "skills-sh", "reference": "skills-sh:acme/kit/pdf" } });
    let instance = Registry::start(Kind::ClawHub, vec![mirrored, Kind::ClawHub.row("acme", "tide-tables", TIDES, 1)]);
    let found = market.run(&format!("discover pdf --json --audit 0 -r {}", instance.url)).exits(0);
    assert_eq!(sources(&found), ["acme/kit@pdf".into(), format!("clawhub+{}/acme/tide-tables", instance.url)]);
}

#[test]
fn what_is_no_registry_is_said_to_be_none() {
    let market = Market::empty();
    market.run("discover pdf -r skillssh").exits(2).says("`skillssh` is not a registry").says("`skills.sh`, `clawhub`");
    market.run("discover pdf -r localhost:8081").exits(2).says("start it with `https://`");
    market.run("discover pdf -r http//localhost:8081").exits(2).says("is not a registry");
    let site = Server::start(|_| (200, "text/html", b"<!doctype html>".to_vec()));
    market.run(&format!("discover pdf -r {}", site.url)).exits(5).says("it is no registry");
    Run::of(market.command("discover").arg(" ")).exits(2).says("the request is empty");
    assert!(market.skills_sh.requests().is_empty());
}
