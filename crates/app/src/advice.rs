//! What to do about what an answer lacks.

use skillhold_model::envelope::Degradation;

/// What the user can do about `lack`, if anything.
pub fn advice(lack: &Degradation) -> Option<String> {
    let words = match lack {
        Degradation::NoSkills => "no skill is installed here; `skillhold add SOURCE --routed` installs some",
        Degradation::NoWords => "the request has no word to search for; say what the task is",
        Degradation::ModelMissing => "ranked by words alone; `skillhold model fetch` adds ranking by meaning",
        Degradation::ModelCannotRead => {
            "ranked by words alone; `skillhold model fetch multilingual` reads this language"
        }
        Degradation::ModelDamaged => "the model is damaged; `skillhold model fetch` gets it again",
        Degradation::EmbeddingsPending => "some skills are ranked by words alone until `skillhold index` has run",
        Degradation::NotSynced => "some locked skills are not installed as locked; `skillhold sync` installs them",
        Degradation::SkillsUnreadable => "some skills cannot be read; `skillhold index` names them",
        Degradation::Deprecated => "this capability is deprecated, and nothing takes its place",
        Degradation::MissingSuccessor => "part of what this capability has become is not installed",
        Degradation::GraphMissing => {
            "there is no risk graph, so no dependency was checked; `skillhold graph update` gets one"
        }
        Degradation::GraphDamaged => "the risk graph is damaged; `skillhold graph update --fresh` makes a new one",
        Degradation::MissingCatalogue(name) => {
            return Some(format!("the risk graph lacks {name}; `skillhold graph update {name}` gets it"));
        }
        Degradation::StaleData => {
            "the data that this rests on is over a year old; `skillhold graph update` looks for newer"
        }
        Degradation::RevisionUnreadable => {
            "what has been learned could not be read; `skillhold evolve status` says why"
        }
        Degradation::DatabaseDown => "the server's database is down; finding and loading work, and reporting does not",
        Degradation::InheritedLinks => "an inherited link is a guess from a broader entry, and may not fit",
        Degradation::Truncated => "only the gravest vulnerabilities were followed; `graph query --limit` takes more",
        Degradation::NoResults
        | Degradation::Edited
        | Degradation::QueryFailed
        | Degradation::PartialChain
        | Degradation::MissingHop(_)
        | Degradation::Registry(..)
        | Degradation::MissingFrameworks(..) => return None,
    };
    Some(words.to_owned())
}
