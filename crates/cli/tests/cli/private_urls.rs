//! A secret in a URL is used, and is never stored or shown.

use base64::Engine;

use crate::archives::zip;
use crate::server::{Asked, Server};
use crate::world::{Run, World, skill};

const SECRET: &str = "CANARY0123456789abcdef";
const VARIABLE: &str = "SKILLHOLD_PRIVATE_URLS";

/// Serves the folder `site` to those who have the secret, in a query or as a password.
fn private_server(world: &World) -> Server {
    world.write("site/kit.zip", zip(&[("a/SKILL.md", &skill("a").replace("About a", "Forecasts weather"), 0o644)]));
    let site = world.path("site");
    let basic = format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("me:{SECRET}")));
    Server::start(move |Asked { path, query, headers, .. }| {
        let is_allowed = query.contains(SECRET) || headers.get("authorization") == Some(&basic);
        match fs_err::read(site.join(&path[1..])) {
            _ if !is_allowed => (403, "text/plain", Vec::new()),
            Ok(body) => (200, "application/octet-stream", body),
            Err(_) => (404, "text/plain", Vec::new()),
        }
    })
}

#[track_caller]
fn discreet(run: Run) -> Run {
    assert!(!format!("{run:?}").contains(SECRET), "{run:?}");
    run
}

#[track_caller]
fn assert_in_no_file(world: &World, folder: &str) {
    let holders = world.tree(folder).into_iter().filter(|(_, node)| format!("{node:?}").contains(SECRET));
    assert_eq!(Vec::from_iter(holders.map(|(path, _)| path)), [""; 0]);
}

#[test]
fn a_typed_secret_is_used_once_and_kept_nowhere() {
    let world = World::new();
    let url = format!("{}/kit.zip", private_server(&world).url);
    discreet(world.run(&format!("add {url}?v=2&t={SECRET} --routed -a codex -y"))).exits(0).says(VARIABLE);
    assert!(world.read("project/skillhold.toml").contains(&format!("\"{url}?v=2\"")));
    for words in ["list --json", "find weather --json", "show a --json", "log --json"] {
        discreet(world.run(words)).exits(0);
    }
    assert_in_no_file(&world, "project");
    assert_in_no_file(&world, "home");
    world.run("update -y").exits(5).says("403").says(VARIABLE);
}

#[test]
fn no_error_quotes_a_secret() {
    let world = World::new();
    let url = private_server(&world).url;
    world.write("site/page.zip", "<html>");
    let redirect = Server::redirecting(&format!("ftp://files.test/kit.zip?token={SECRET}")).url;
    for words in [
        format!("add {url}/absent.zip?token={SECRET}"),
        format!("add {url}/page.zip?token={SECRET}"),
        format!("add {url}/absent?token={SECRET}"),
        format!("add {url}/kit.zip?token={SECRET} -s absent"),
        format!("add {url}/../kit.zip?token={SECRET}"),
        format!("add {}/kit.git", url.replace("//", &format!("//{SECRET}@"))),
        format!("add {redirect}/kit.zip"),
        format!("remove {url}/kit.zip?token={SECRET}"),
    ] {
        assert_ne!(discreet(world.run(&format!("{words} -y"))).code, Some(0), "{words}");
    }
}

#[test]
fn the_variable_opens_a_private_download_or_site_and_no_other_server_gets_it() {
    let world = World::with_kit(&["b"]);
    let url = private_server(&world).url;
    world.run("pack ../kit --site --out ../site/team").exits(0);
    let private = format!("{url}/kit.zip?token={SECRET}\n{}/team", url.replace("//", &format!("//me:{SECRET}@")));
    let with_secret = |words: &str| {
        let mut command = world.command(words);
        command.env(VARIABLE, &private);
        command
    };
    for source in ["kit.zip", "team"] {
        discreet(Run::of(&mut with_secret(&format!("add {url}/{source} -a codex -y")))).exits(0);
    }
    assert_in_no_file(&world, "project");
    world.copy("project", "clone");
    world.remove("clone/.agents");
    world.teammate("sync --locked -y").exits(5).says(VARIABLE);
    discreet(world.as_teammate(with_secret("sync --locked -y"))).exits(0);
    assert_eq!(world.tree("clone"), world.tree("project"));

    // This server would answer if it were sent the secret.
    let other = private_server(&world).url;
    world.edit("clone/skillhold.toml", &url, &other);
    world.as_teammate(with_secret("sync -y")).exits(5).says("403");
    assert!(!world.read("clone/skillhold.lock").contains(&other));
}

#[test]
fn files_that_already_hold_a_secret_work_and_do_not_pass_it_on() {
    let world = World::new();
    let url = format!("{}/kit.zip", private_server(&world).url);
    let whole = format!("{url}?token={SECRET}");
    world.run(&format!("add {whole} --routed -a codex -y")).exits(0);
    world.edit("project/skillhold.toml", &url, &whole);
    world.edit("project/skillhold.lock", &url, &whole);
    let ledger = rusqlite::Connection::open(world.path("home/.local/share/skillhold/ledger.db")).unwrap();
    assert_eq!(ledger.execute("UPDATE holdings SET record = replace(record, ?1, ?2)", [&url, &whole]).unwrap(), 1);

    for words in ["list --json", "status --json", "outdated --json", "find weather --json", "show a --json"] {
        discreet(world.run(words)).exits(0);
    }
    discreet(world.run("sync --locked -y")).exits(0).says("skillhold.toml seems to hold a secret in the URL of a");
    discreet(world.run("sync -y")).exits(0);
    assert!(!world.read("project/skillhold.lock").contains(SECRET));

    world.copy("project", "clone");
    discreet(world.teammate("sync --locked -y")).exits(0);
    assert_in_no_file(&world, "their-home");
}
