//! `token`.

use super::Team;
use crate::world::{World, eventually, strings};

#[test]
fn only_a_tokens_hash_is_kept() {
    let team = Team::new();
    let listed = team.world.run("token list --json").exits(0);
    let tokens = &listed.json()["tokens"];
    assert_eq!(
        [strings(tokens, "/name"), strings(tokens, "/role")],
        [["lead", "one", "two"], ["reviewer", "consumer", "consumer"]]
    );
    let stored = format!("{:?}{}", team.world.tree("."), listed.stdout);
    assert!(team.tokens.iter().all(|token| token.len() == 68 && !stored.contains(&token[4..])));
}

#[test]
fn a_running_server_follows_the_list_and_never_opens_again() {
    let world = World::installed(&["a"]);
    let served = world.served("");
    let status = |token: &str| served.client(token).get("/view/session").status;
    assert_eq!(status(""), 200);
    let first = world.token("ci");
    eventually(|| status("") == 401);
    assert_eq!(status(&first), 200);

    world.run("token add CI").exits(2).says("--replace");
    let second = world.token("ci --replace");
    eventually(|| status(&first) == 401);
    world.run("token revoke ci cj").exits(2).says("no token called `cj`");
    world.run("usage --forget --all -y").exits(0);
    assert_eq!(status(&second), 200);
    world.run("token revoke ci").exits(0).says("Revoked ci");
    eventually(|| status(&second) == 401);
    assert_eq!([status(""), world.served("").client("").get("/view/session").status], [401; 2]);

    let brief = world.token("brief --for 0.001s");
    eventually(|| served.client(&brief).get("/view/session").text.contains("has expired"));
    world.run("token list").says("expired");
}

#[test]
fn tokens_that_are_made_at_once_are_all_kept_and_a_bad_name_is_refused() {
    let world = &World::installed(&["a"]);
    std::thread::scope(|threads| (0..8).for_each(|at| _ = threads.spawn(move || world.token(&format!("n{at}")))));
    for name in ["local", "<b>", &"x".repeat(81)] {
        world.run(&format!("token add {name}")).exits(2).says("cannot be a token's name");
    }
    if world.database.is_none() {
        world.run("-C ../kit token add n9").exits(2).says("no catalog");
    }
    assert_eq!(world.run("token list").stdout.lines().count(), 8);
}
