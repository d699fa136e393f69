//! The words of any work with an agent. A catalog does not show how common they are in prompts, so a skill that has one
//! in its name would seem to be asked for all day.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::terms::{Text, stem};

const EVERYDAY_WORDS: &str = "
    add back bad begin blank break broken call cancel change check clean clear close code continue copy create default
    delete different done edit empty end error example explain file finish first fix folder forget function go good
    great happen ignore instead issue keep last leave left line list little look maybe mean missing move name never new
    next nice now number ok okay old one open option output page part print problem proceed put quick read ready really
    remove rename replace rest restart result retry return right run save say second see set skip something sorry start
    status step still stop sure switch take thing think time today try turn two undo update value variable wait work
    write wrong yes yet";

/// The share of the words of `request` that are everyday ones.
pub(crate) fn everyday_share(request: &Text) -> f32 {
    static STEMS: LazyLock<HashSet<String>> =
        LazyLock::new(|| EVERYDAY_WORDS.split_whitespace().map(|word| stem(word).into_owned()).collect());
    let everyday = request.words().filter(|(_, stem)| STEMS.contains(*stem)).count();
    everyday as f32 / (request.words().count() + usize::from(request.has_cjk())).max(1) as f32
}
