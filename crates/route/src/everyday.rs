//! The words of any work with an agent. A catalog does not show how common they are in prompts, so a skill that has one
//! in its name would seem to be asked for all day.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::terms::stem;

const EVERYDAY_WORDS: &str = "
    add back bad begin blank break broken call cancel change check clean clear close code continue copy create default
    delete different done edit empty end error example explain file finish first fix folder forget function go good
    great happen ignore instead issue keep last leave left line list little look maybe mean missing move name never new
    next nice now number ok okay old one open option output page part print problem proceed put quick read ready really
    remove rename replace rest restart result retry return right run save say second see set skip something sorry start
    status step still stop sure switch take thing think time today try turn two undo update value variable wait work
    write wrong yes yet";

pub(crate) fn is_everyday(word: &str) -> bool {
    static STEMS: LazyLock<HashSet<String>> =
        LazyLock::new(|| EVERYDAY_WORDS.split_whitespace().map(|word| stem(word).into_owned()).collect());
    STEMS.contains(&*stem(word))
}
