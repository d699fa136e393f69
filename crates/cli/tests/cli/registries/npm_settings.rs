//! npm's variables and `.npmrc` files. `real::npm_packages` holds npm to the same table.

use std::process::Command;

use super::npm::KIT;
use crate::server::Server;
use crate::stand_ins::npm_registry::NpmRegistry;
use crate::stand_ins::proxy::Proxy;
use crate::world::{Node, Run, World};

const LIST: &str = "add npm:@acme/kit --list";

/// The variables, the project's file and the user's, and the login that the registry `//OWN/` then gets. `//ELSE/` is
/// another registry.
#[rustfmt::skip]
const CASES: [(&str, &str, &str, &str); 16] = [
    ("npm_config_registry=http://OWN/", "registry=http://ELSE/", "", ""),
    ("NPM_CONFIG_REGISTRY=http://OWN", "", "registry=http://ELSE/", ""),
    ("", "registry=http://OWN/", "registry=http://ELSE/", ""),
    ("npm_config_registry=http://ELSE/", "", "@acme:registry=http://OWN/", ""),
    ("", "@other:registry=http://ELSE/", "registry=http://ELSE/\nregistry=http://OWN/", ""),
    ("", "\u{feff}; a comment\r\n  registry = \"http://OWN/\"\r\n", "", ""),
    ("", "registry=http://OWN/ # ours\n#registry=http://ELSE/\n[part]\nregistry=http://ELSE/", "", ""),
    ("NPM_CONFIG_USERCONFIG=../other.npmrc", "", "registry=http://ELSE/", ""),
    ("URL=http://OWN/ T=one", "registry=${URL}", "//OWN/:_authToken=${T}\n//ELSE/:_authToken=two", "Bearer one"),
    ("AT=//OWN/", "registry=http://OWN/", "${AT}:_authToken='a;b'", "Bearer a;b"),
    ("", "registry=http://OWN/", "//OWN/:_authToken=a\\;b\\${T};c", "Bearer a;b${T}"),
    ("npm_config_//OWN/:_authToken=one", "registry=http://OWN/\n//OWN/:_authToken=two", "", "Bearer one"),
    ("", "registry=http://OWN/", "//HOST/:_authToken=host\n//OWN/x/:_authToken=x\n//HOST/np:_authToken=np", "Bearer host"),
    ("", "registry=http://OWN/", "//HOST/:_authToken=host\n//OWN:_auth=bWU6cHc=", "Basic bWU6cHc="),
    ("", "registry=http://OWN/", "//OWN/:username=me\n//OWN/:_password=cHc=", "Basic bWU6cHc="),
    ("", "registry=http://OWN/", "//ELSE/:_authToken=two", ""),
];

/// Checks each case with the command that `fetch` makes, which must fetch the kit.
pub(crate) fn check_each_case(fetch: impl Fn(&World) -> Command) {
    for case @ (variables, projects, users, login) in CASES {
        let (world, own, other) = (World::new(), NpmRegistry::start(), NpmRegistry::start());
        world.publish_to(&own, KIT, "1.0.0");
        let placed = |text: &str| {
            let text = text.replace("//OWN", own.key().trim_end_matches('/')).replace("//ELSE/", other.key());
            text.replace("//HOST/", own.key().trim_end_matches("npm/"))
        };
        world.write("project/package.json", "{}");
        world.write("project/.npmrc", placed(projects));
        world.write("home/.npmrc", placed(users));
        world.write("other.npmrc", placed("registry=http://OWN/"));
        let variables = placed(variables);
        let run = Run::of(fetch(&world).envs(variables.split(' ').filter_map(|pair| pair.split_once('='))));
        let mut logins = own.contents().logins.clone();
        logins.dedup();
        assert_eq!((run.code, logins), (Some(0), vec![login.to_owned()]), "{case:?}: {run:?}");
        assert!(other.contents().logins.is_empty(), "{case:?}");
    }
}

#[test]
fn the_registry_and_the_login_are_those_that_npm_would_use() {
    check_each_case(|world| world.command(LIST));
}

fn private_registry() -> (World, NpmRegistry) {
    let (world, registry) = (World::new(), NpmRegistry::start());
    world.publish_to(&registry, KIT, "1.0.0");
    registry.contents().login = Some("Bearer npm_s3cret".into());
    world.write("project/.npmrc", format!("registry={}\n{}:_authToken=${{TOKEN}}", registry.url, registry.key()));
    world.write("home/.npmrc", format!("@ours:registry={}", registry.url));
    (world, registry)
}

#[test]
fn a_cloned_project_cannot_send_a_variable_to_a_server_of_its_choice() {
    let (world, registry) = private_registry();
    world.remove("home/.npmrc");
    let run = || Run::of(world.command(LIST).env("TOKEN", "npm_s3cret"));
    run().exits(5).says("no login was sent").says("your own ~/.npmrc does not name");
    for url in [format!("{}${{TOKEN}}/", registry.url), registry.url.replace("//", "//me:${TOKEN}@")] {
        world.write("project/.npmrc", format!("registry={url}"));
        run().exits(2).says("`registry` in .npmrc names a variable");
    }
}

#[test]
fn a_token_goes_to_its_registry_alone_and_is_never_stored_or_logged() {
    let (world, registry) = private_registry();
    let tarball = fs_err::read(world.path("package.tgz")).unwrap();
    let store = Server::start(move |asked| {
        (if asked.headers.contains_key("authorization") { 400 } else { 200 }, "application/gzip", tarball.clone())
    });
    let proxy = Proxy::start();
    let run = |words: &str, token| {
        Run::of(
            world.command(words).env("TOKEN", token).env("SKILLHOLD_LOG", "trace").env("http_proxy", &proxy.address),
        )
    };
    let refused = run(LIST, "npm_s3cret_old").exits(5).says("check that the login in .npmrc is valid");
    registry.change(KIT, |packument| packument["versions"]["1.0.0"]["dist"]["tarball"] = store.url.clone().into());
    let added = run("add npm:@acme/kit -a codex -y --json", "npm_s3cret").exits(0).says("downloading");
    assert_eq!(proxy.take_log(), ["http"], "only the tarball, which has no token, goes through the proxy");
    let has_token = |node: &Node| matches!(node, Node::File(bytes, _) if bytes.contains("s3cret"));
    assert!(!world.tree(".").values().any(has_token) && !format!("{refused:?}{added:?}").contains("s3cret"));

    let moved = Server::redirecting(&format!("{}@acme%2fkit", registry.url));
    world.write("project/.npmrc", format!("registry={}\n{}/:_authToken=npm_s3cret", moved.url, &moved.url[5..]));
    world.run(LIST).exits(5).says("401");
    assert_eq!(registry.contents().logins.last().unwrap(), "");
}

#[test]
fn a_login_in_the_registrys_url_is_sent_for_the_tarball_too() {
    let (world, registry) = private_registry();
    registry.contents().login = Some("Basic bWU6cHc=".into());
    world.write("project/.npmrc", format!("registry={}", registry.url.replace("//", "//me:pw@")));
    world.run(LIST).exits(0);
}

#[test]
fn a_setting_that_cannot_be_used_is_named() {
    let (world, registry) = private_registry();
    world.run(LIST).exits(5).says("_authToken` in .npmrc needs TOKEN, which is not set");
    Run::of(world.command(LIST).env("TOKEN", "two words")).exits(5).says("a character that no token has");
    registry.contents().login = None;
    world.run(LIST).exits(0);
    world.write("project/.npmrc", "");
    world.write("home/.npmrc", format!("registry={}${{NONE?}}", registry.url));
    world.run(LIST).exits(0);
    for (settings, cause) in [
        (&b"registry=${URL}"[..], "`registry` in .npmrc needs URL"),
        (b"registry=registry.example.invalid", "is no http or https URL"),
        (b"registry=http://r.example.invalid/\n//r.example.invalid/:_authToken=x", "unencrypted"),
        (b"; caf\xe9\nregistry=x", "UTF-8"),
    ] {
        world.write("project/.npmrc", settings);
        world.run(&format!("{LIST} --offline")).exits(2).says(cause);
    }

    // As for npm, a project's file has no say in the user's own skills.
    world.write("home/.npmrc", format!("registry={}", registry.url));
    world.run("add npm:@acme/kit -g -a codex -y").exits(0);
}
