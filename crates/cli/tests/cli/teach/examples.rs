//! Teaching, listing, forgetting, undoing and sharing examples.

use serde_json::json;

use super::{PICNIC, PICNIC_AGAIN, line, made_up_key};
use crate::find::routed_library;
use crate::terminal::{answer, at_terminal, until_asked};
use crate::world::{Run, World, skill, strings};

const STAPLE: &str = "staple these scans together";

#[test]
fn one_command_teaches_with_no_policy_and_no_recorded_use() {
    let world = routed_library();
    assert_eq!(world.first(PICNIC_AGAIN), "");
    world.teach("forecast -y", &[PICNIC]).exits(0).says("Teach 1 example to 1 skill").says("Done, as H-1");
    assert_eq!([PICNIC, PICNIC_AGAIN, "weather forecast"].map(|request| world.first(request)), ["forecast"; 3]);
    assert_eq!([world.first("merge PDF files"), world.first("who won the cup final")], ["pdf-tools", ""]);
    assert_eq!(world.decisions(), ["consumer promote H-1"]);
    assert_eq!(
        world.evolve("show H-1")["diff"]["added"],
        json!([{ "kind": "intent", "skill": "forecast", "text": PICNIC }])
    );

    let again = world.teach("Forecast -y --json", &[&PICNIC.to_uppercase()]).exits(0).json();
    assert_eq!(again["outcome"], "nothing_to_do");
    assert_eq!(world.evolve("step")["hypotheses"], json!([]));
}

#[test]
fn nothing_is_taught_before_the_plan_is_approved() {
    let world = routed_library();
    let planned = world.teach("forecast --dry-run --json", &[PICNIC]).exits(0).json();
    assert_eq!((&planned["outcome"], &planned["plan"]["added"][0]["text"]), (&json!("dry_run"), &json!(PICNIC)));
    let approve = format!("forecast --approve {}", planned["plan"]["digest_sha256"].as_str().unwrap());
    world.teach("forecast", &[PICNIC]).exits(3).says("--yes");
    world.teach(&approve, &[PICNIC_AGAIN]).exits(3).says("the plan has changed");
    assert_eq!(answer(until_asked(at_terminal(&world, &format!("teach forecast '{PICNIC}'"))), "n"), 3);
    assert_eq!((world.examples(), world.decisions()), (vec![], vec![]));

    world.teach(&approve, &[PICNIC]).exits(0);
    assert_eq!(answer(until_asked(at_terminal(&world, &format!("teach pdf-tools '{STAPLE}'"))), "y"), 0);
    assert_eq!(world.decisions(), ["consumer promote H-1", "human promote H-2"]);
}

#[test]
fn undo_and_redo_take_teachings_and_installs_in_their_order() {
    let world = routed_library();
    world.teach("forecast -y", &[PICNIC]).exits(0);
    world.write("more/zebra/SKILL.md", skill("zebra"));
    world.run("add ../more --routed -y").exits(0);
    world.teach("pdf-tools -y", &[STAPLE]).exits(0);
    world.run("undo").exits(3).says("Revert the examples of 1 skill").says("teaching:H-2").says(STAPLE);
    let log = world.run("log").exits(0).stdout;
    assert_eq!(Vec::from_iter(log.lines().filter_map(|row| row.split_whitespace().next())), ["H-2", "2", "H-1", "1"]);
    assert_eq!(world.run("log --json").json()["teachings"][0]["next_to_undo"], true);
    assert_eq!(world.run("log --json").json()["operations"][0]["next_to_undo"], false);
    let state = || (world.examples().len(), world.listed().len());
    let after = |command: &str| {
        world.run(&format!("{command} -y")).exits(0);
        state()
    };
    assert_eq!(state(), (2, 5));
    assert_eq!(["undo"; 3].map(after), [(1, 5), (1, 4), (0, 4)]);
    assert_eq!(world.first(PICNIC), "");
    world.run("redo").exits(3).says("teaching:H-3").says(PICNIC);
    assert_eq!(["redo"; 4].map(after), [(1, 4), (1, 5), (2, 5), (2, 5)]);
    assert_eq!(after("evolve undo"), (1, 5));
    assert_eq!(world.first(PICNIC), "forecast");
    assert_eq!(["remove zebra", "redo"].map(after), [(1, 4), (1, 4)]);
}

#[test]
fn examples_are_moved_and_forgotten_also_after_their_skill_has_gone() {
    let world = routed_library();
    world.teach("forecast -y", &[PICNIC, STAPLE, "will my laundry dry"]).exits(0);
    world.teach("pdf-tools -y", &[STAPLE]).exits(0).says("Take 1 example from 1 skill");
    assert_eq!(world.first(STAPLE), "pdf-tools");
    world.teach("--forget forecast -y", &["no such thing"]).exits(2).says("forecast has no example “no such thing”");
    world.teach("--forget forecast -y", &["Will my  laundry dry"]).exits(0);
    assert_eq!(world.run("teach --list forecast").exits(0).stdout, format!("forecast\n  {PICNIC}\n"));

    world.run("remove pdf-tools -y").exits(0);
    world.run("teach --forget pdf-tools -y").exits(0);
    world.run("teach --forget forecast -y").exits(0);
    world.run("teach --list").exits(0).says("There are no examples");
    world.run("undo -y").exits(0);
    assert_eq!(world.examples(), [format!("forecast: {PICNIC}")]);
}

#[test]
fn a_team_gets_what_is_committed() {
    let world = routed_library();
    world.teach("forecast -y", &[PICNIC]).exits(0);
    let digest = world.evolve("commit --dry-run")["digest_sha256"].take();
    world.evolve(&format!("commit --approve {}", digest.as_str().unwrap()));
    world.copy("project", "clone");
    world.teammate("sync -y").exits(0);
    world.teammate(&format!("find {PICNIC_AGAIN}")).exits(0).says("forecast");
    world.teammate("teach --list").exits(0).says(PICNIC);
}

#[test]
fn a_file_is_read_as_people_save_it_and_what_is_left_out_is_told() {
    let world = routed_library();
    let markup = "say \"<b>hi</b>\" \u{1b}[2J=SUM(A1) 晴天";
    let lines = [
        line(PICNIC, &["forecast"]),
        "\n".into(),
        line(markup, &["forecast"]),
        line(STAPLE, &["pdf-tools", "absent"]),
        line(STAPLE, &["pdf-tools"]),
        line("who won the cup final", &[]),
        line(&"long ".repeat(300), &["forecast"]),
    ];
    world.write("project/lines.jsonl", format!("\u{feff}{}", lines.concat().replace('\n', "\r\n")));
    world.run("teach pdf-tools --from lines.jsonl -y").exits(0).says("Teach 1 example to 1 skill");
    let taught = world.run("teach --from lines.jsonl -y --json").exits(0).says("skipped if its skill is not installed");
    let causes = ["its skill is not installed", "it names no skill that fits", "it is longer than 1,024 characters"];
    assert_eq!(strings(&taught.json()["skipped"], "/cause"), causes);
    assert_eq!(
        world.examples(),
        [format!("forecast: {PICNIC}"), format!("forecast: {markup}"), format!("pdf-tools: {STAPLE}")]
    );
    assert!(!world.run("teach --list").stdout.contains('\u{1b}'));
    world.run("eval lines.jsonl").exits(0).says("the router was taught 4 requests of these");
}

#[test]
fn bad_input_is_named_and_teaches_nothing() {
    let world = routed_library();
    world.write("project/broken.jsonl", line(PICNIC, &["forecast"]) + "{\"query\": \"x\"\n");
    world.write("project/strange.jsonl", line(PICNIC, &["absent"]));
    world.write("project/empty.jsonl", "");
    world.write("project/plain.csv", format!("{PICNIC},forecast\n"));
    for (words, requests, said) in [
        ("forcast", &[PICNIC][..], "did you mean `forecast`"),
        ("forecast", &[], "needs a skill and a request"),
        ("forecast", &[PICNIC, " ?! "], "“?!” cannot be taught, since it has no word to search for"),
        ("forecast good picnic day", &[], "each of these 3 requests is a single word"),
        ("--from broken.jsonl", &[], "broken.jsonl, line 2"),
        ("--from strange.jsonl", &[], "its skill is not installed"),
        ("--from empty.jsonl", &[], "no request that can be taught"),
        ("forecast --from plain.csv", &[], r#"each line is `{"query""#),
        ("--from nowhere.jsonl", &[], "there is no file"),
        ("--list --forget", &[], "cannot be used with"),
    ] {
        world.teach(&format!("-y {words}"), requests).exits(2).says(said);
    }
    let many = Vec::from_iter(crate::evolve::alike("a picnic in", 201));
    world.teach("-y forecast", &Vec::from_iter(many.iter().map(String::as_str))).exits(2).says("the limit is 200");
    assert_eq!(world.examples(), [""; 0]);
    World::new().teach("-y forecast", &[PICNIC]).exits(2).says("is not installed");
}

#[test]
fn a_secret_is_neither_stored_nor_repeated() {
    let (world, key) = (routed_library(), made_up_key());
    let request = format!("upload the scan with {key}");
    let lines = [line(&request, &["pdf-tools", "absent"]), line(&request, &[]), line(STAPLE, &["pdf-tools"])];
    world.write("project/lines.jsonl", lines.concat());
    let runs = [
        world.teach("pdf-tools -y", &[STAPLE, &request]).exits(2),
        Run::of(world.command("evolve propose -s pdf-tools --intent").arg(&request)).exits(2),
        world.run("teach --from lines.jsonl -y --json").exits(0),
    ];
    for run in runs {
        let run = run.says("it seems to hold a secret");
        assert!(!run.stdout.contains(&key) && !run.stderr.contains(&key));
    }
    assert_eq!(world.examples(), [format!("pdf-tools: {STAPLE}")]);
    assert!(world.stores(STAPLE) && !world.stores(&key));
    world.teach("pdf-tools -y", &["the password is hunter22"]).exits(2);
    world.teach("pdf-tools -y", &["it says the password is wrong"]).exits(0);
}
