//! A database that is damaged or lost costs no stored file, and `recover` is the way forward.

use serde_json::json;

use crate::world::{World, skill, strings};

const DATA: &str = "home/.local/share/skillhold";

/// The only copy of an edit is in the store.
fn with_parked_edit() -> World {
    let world = World::installed(&["a", "b"]);
    world.edit("project/.agents/skills/a/SKILL.md", "first", "mine");
    world.run("disable a -y").exits(0);
    world
}

/// Overwrites the first page of `table` in the database `file`.
fn damage(world: &World, file: &str, table: &str) {
    let path = format!("{DATA}/{file}");
    let database = rusqlite::Connection::open(world.path(&path)).unwrap();
    let sql = "SELECT (rootpage - 1) * page_size, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    let (start, size): (u32, u32) = database.query_row(sql, [table], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
    database.close().unwrap();
    let mut bytes = fs_err::read(world.path(&path)).unwrap();
    bytes[start as usize..][..size as usize].fill(b'x');
    world.write(&path, bytes);
}

/// The text of each `SKILL.md` that `recover --save` writes out.
fn saved_skills(world: &World) -> Vec<String> {
    let saved = strings(&world.run("recover --save ../rescued --json").exits(0).json()["saved"], "");
    saved.iter().filter_map(|folder| fs_err::read_to_string(format!("{folder}/SKILL.md")).ok()).collect()
}

#[test]
fn gc_keeps_what_a_lost_ledger_knew_until_it_is_told_otherwise() {
    let world = with_parked_edit();
    let stored = world.tree(&format!("{DATA}/store"));
    world.remove(&format!("{DATA}/ledger.db"));
    world.run("gc -y").exits(0);
    world.run("sync -y").exits(0).says("recover --save");
    world.run("gc -y").exits(0);
    assert_eq!(world.tree(&format!("{DATA}/store")), stored);
    assert!(saved_skills(&world).contains(&skill("a").replace("first", "mine")));

    world.run("gc --older-than 0 -y").exits(0).says("no record of these files");
    assert_eq!(world.run("recover --json").exits(0).json()["unreachable"], 0);
}

#[test]
fn a_damaged_ledger_keeps_the_rows_that_can_be_read() {
    let world = with_parked_edit();
    damage(&world, "ledger.db", "receipts");
    world.run("receipts").exits(5).says("skillhold recover");
    let salvaged = world.run("recover --json").exits(0).json()["salvaged"].take();
    assert_eq!(salvaged[0]["incomplete"], json!(["receipts"]));
    assert!(world.exists(salvaged[0]["damaged_copy"].as_str().unwrap()));
    world.run("undo -y").exits(0);
    assert!(world.read("project/.agents/skills/a/SKILL.md").contains("mine"));
    assert_eq!(world.run("recover --json").exits(0).json()["salvaged"], json!([]));
}

#[test]
fn a_ledger_that_is_no_database_is_set_aside() {
    let world = with_parked_edit();
    world.write(&format!("{DATA}/ledger.db"), "x".repeat(9000));
    world.run("sync -y").exits(5).says("skillhold recover");
    assert!(saved_skills(&world).contains(&skill("a").replace("first", "mine")));
    world.run("sync -y").exits(0);
    world.run("status").exits(0);
}

#[test]
fn a_damaged_usage_database_keeps_its_tokens() {
    let world = World::installed(&["a"]);
    world.token("ci");
    world.run("show a").exits(0);
    damage(&world, "usage.db", "events");
    world.run("evolve status").exits(5).says("skillhold recover");
    world.run("recover").exits(0);
    world.run("feedback success -s a").exits(0);
    assert_eq!(strings(&world.run("token list --json").json()["tokens"], "/name"), ["ci"]);
}

#[test]
fn the_parked_edits_of_a_deleted_project_can_be_written_out() {
    let world = with_parked_edit();
    world.remove("project");
    world.write("project/README.md", "");
    world.run("gc --older-than 0 -y").exits(0);
    assert_eq!(saved_skills(&world), [skill("a").replace("first", "mine")]);
}
