//! The decision log: what it keeps, and that a change to it shows.

use serde_json::json;

use crate::world::{World, strings};

/// A world in which each `permit grant` is one decision.
fn granting(times: usize) -> World {
    let world = World::installed(&["a", "b"]);
    world.set_rules(&["policy.grant.change allow"]);
    (0..times).for_each(|n| drop(world.run(&format!("permit grant a network.connect:host-{n}.example")).exits(0)));
    world
}

#[test]
fn audit_says_which_decisions_are_logged() {
    for (audit, logged) in
        [("always", &["allow", "deny"][..]), ("on_use", &["allow"]), ("on_deny", &["deny"]), ("never", &[])]
    {
        let world = granting(0);
        world.define("policy.grant.change", json!({ "audit": audit }));
        world.run("permit grant a filesystem.project.write").exits(0);
        world.set_rules(&[]);
        world.run("permit grant a filesystem.project.write").exits(4);
        assert_eq!(strings(&world.logged("").into(), "/decision"), logged, "{audit}");
    }
}

#[test]
fn privacy_says_how_much_is_kept() {
    let world = granting(0);
    for (privacy, keys) in [
        ("low", "at capability decision digest domain project reason scope skill source"),
        ("medium", "at capability decision digest domain reason scope skill"),
        ("high", "at capability decision digest scope skill"),
        ("sealed", "at capability decision"),
    ] {
        world.define("network.connect", json!({ "privacy_impact": privacy }));
        world.run("permit grant a network.connect:private.example").exits(0);
        let entry = world.logged("-n 1").remove(0);
        let mut kept = Vec::from_iter(entry.as_object().unwrap().keys().cloned());
        kept.sort();
        assert_eq!(kept.join(" "), keys);
        assert_eq!(entry.to_string().contains("private.example"), keys.contains("reason"));
    }
}

#[test]
fn it_is_filtered() {
    let world = granting(2);
    world.set_rules(&["update.skill.install deny skill=b"]);
    world.run("permit grant b filesystem.project.write").exits(4);
    world.run("add ../kit -s b -a goose -y").exits(4);
    let filters =
        ["", "-s b", "-p policy", "-p update.skill.install", "--decision allow", "--since 1h", "--since 1ns", "-n 1"];
    assert_eq!(filters.map(|filter| world.logged(filter).len()), [4, 2, 3, 1, 2, 4, 0, 1]);
}

#[test]
fn a_changed_missing_or_rewritten_entry_is_found() {
    let world = granting(4);
    world.write("export", world.run("permit log --export").exits(0).stdout);
    world.run("permit log --check ../export").exits(0).says("It has 4 decisions");
    world.copy("home", "before");
    let ledger = || rusqlite::Connection::open(world.path("home/.local/share/skillhold/ledger.db")).unwrap();
    assert!(
        ledger().execute("DELETE FROM decisions", []).is_err()
            && ledger().execute("UPDATE decisions SET hash = ''", []).is_err()
    );
    for (change, found) in [
        (
            "UPDATE decisions SET record = replace(record, 'host-1', 'host-9')",
            "entry 2 of the decision log is not as it was",
        ),
        ("DELETE FROM decisions WHERE id = 3", "entry 3 of the decision log is missing"),
        ("DELETE FROM decisions WHERE id = 4", "entry 4 of the decision log is missing"),
        ("DELETE FROM decisions; DELETE FROM sqlite_sequence", "does not start with its 4 decisions"),
    ] {
        world.copy("before", "home");
        ledger()
            .execute_batch(&format!("DROP TRIGGER decisions_stay; DROP TRIGGER decisions_stand; {change}"))
            .unwrap();
        world.run("permit log --check ../export").exits(1).says(found);
        world.run("permit log").exits(i32::from(found.starts_with("entry")));
    }
    world.copy("before", "home");
    world.edit("export", "host-2", "host-9");
    world.run("permit log --check ../export").exits(1).says("export, line 3");
    world.write("export", "");
    world.run("permit log --check ../export").exits(2).says("no entry");
}

#[test]
fn writers_at_once_make_one_chain() {
    let world = granting(0);
    let grant = |n| world.command(&format!("permit grant a identity.env.read:KEY_{n}")).output().unwrap();
    std::thread::scope(|threads| (0..8).for_each(|n| drop(threads.spawn(move || grant(n)))));
    world.run("permit log --check").exits(0).says("It has 8 decisions");
}

#[test]
fn an_export_with_no_end_of_line_is_refused_at_a_limit() {
    granting(1).run("permit log --check /dev/zero").exits(2).says("line 1").says("16 MiB");
}
