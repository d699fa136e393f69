//! Whether a text is in English. A request is too short, and has too many names of tools, for a detector that counts
//! letters, so this counts words of grammar.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::terms::{is_cjk, is_stop_word, runs};

/// Common words of other languages that are written in plain Latin letters, and are not English words too.
const FOREIGN_WORDS: &str = "
    al como con de del el en es esta este esto la las le les lo los mi muy para pero por que se su un una y
    au aux avec ce cette dans des du est et il je ma mes moi mon nous pas pour qui sont sur tu une vous
    aber auch auf aus bei bitte das dem der ein eine einem einen ich ist mir mit nach nein nicht noch oder sich und
    von wie wir zu zum zur
    ao da dos em essa esse isso meu minha na nas porque pra tem uma
    che della di gli questa questo sono
    dat een het ik niet van voor
    dan dengan ini itu saya tidak untuk yang
    bir bu ile jak jest nie";
/// A text is foreign only if one of so many of its words is.
const LEAST_SHARE: usize = 8;

pub(crate) fn is_foreign(text: &str) -> bool {
    static FOREIGN: LazyLock<HashSet<&str>> = LazyLock::new(|| FOREIGN_WORDS.split_whitespace().collect());
    let text = text.to_lowercase();
    let words = Vec::from_iter(runs(&text));
    // Many languages have `a`, `no` or `me`.
    let english = words.iter().filter(|word| word.len() > 2 && is_stop_word(word)).count();
    let foreign = words.iter().map(|word| match word.starts_with(is_cjk) {
        true => word.chars().count(),
        false => usize::from(!word.is_ascii() || FOREIGN.contains(word)),
    });
    let foreign: usize = foreign.sum();
    foreign > english && foreign * LEAST_SHARE >= words.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_foreign_name_does_not_make_a_request_foreign_and_a_tools_name_does_not_make_it_english() {
        for text in ["arregla el docker compose", "pytest が落ちる", "почини nginx", "mach bitte einen pull request"]
        {
            assert!(is_foreign(text), "{text}");
        }
        for text in ["terraform", "write a résumé for the café job", "what is the weather in Los Angeles"] {
            assert!(!is_foreign(text), "{text}");
        }
    }
}
