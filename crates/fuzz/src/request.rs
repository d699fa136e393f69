//! A request as people type or paste it: with typos, short forms, code and logs, in any script.

use skillhold_app::router::{FindOptions, Router};

use crate::project::Project;

pub(crate) fn any_words_are_ranked(input: &[u8]) -> bool {
    let request = String::from_utf8_lossy(input);
    let options = FindOptions { limit: 3, explain: true, lexical: true };
    let answer = Project::with_skill(|project| Router::new(&project.context()).unwrap().preview(&request, &options));
    let answer = serde_json::to_value(answer).unwrap();
    let is_ranked = answer.pointer("/data/searched").is_some();
    assert_eq!(is_ranked, !request.trim().is_empty(), "{answer}");
    is_ranked
}
