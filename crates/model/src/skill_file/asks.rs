//! `metadata.permissions`. The specification allows only text there, and people also write lists and maps.

use std::collections::BTreeSet;

use crate::yaml::{YamlNode, YamlValue};

/// No person would read more in a plan, or in a question.
const MOST: usize = 64;

pub(super) fn of(node: &YamlNode) -> Vec<String> {
    let mut seen = BTreeSet::new();
    all(node).into_iter().filter(|ask| seen.insert(ask.clone())).take(MOST).collect()
}

fn all(node: &YamlNode) -> Vec<String> {
    match &*node.value {
        YamlValue::Scalar { text, .. } => text.split([',', ';', '\n']).flat_map(in_phrase).collect(),
        YamlValue::List(items, _) => items.iter().flat_map(all).collect(),
        YamlValue::Map(entries, _) => {
            let scoped = |(id, scopes): (&String, &YamlNode)| match scopes.texts().as_slice() {
                ["false" | "no"] => Vec::new(),
                [] | ["" | "~" | "true" | "yes"] => vec![id.clone()],
                scopes => scopes.iter().map(|scope| format!("{id}:{}", scope.trim())).collect(),
            };
            entries.iter().flat_map(scoped).collect()
        }
        YamlValue::Other => Vec::new(),
    }
}

/// Spaces separate permissions, but not an id from its scope, nor the words of a path.
fn in_phrase(phrase: &str) -> Vec<String> {
    let mut asks: Vec<String> = Vec::new();
    for word in phrase.split_whitespace().filter(|word| *word != "-") {
        let id = word.split([':', '=', '(']).next().unwrap_or(word);
        let starts_one = id.contains('.') && !id.contains('/');
        match asks.last_mut() {
            Some(last) if last.ends_with([':', '=']) => last.push_str(word),
            Some(last) if !starts_one && last.contains('/') => *last = format!("{last} {word}"),
            _ => asks.push(word.to_owned()),
        }
    }
    let plain = |ask: String| match ask.strip_suffix(')').and_then(|ask| ask.split_once('(')) {
        Some((id, scope)) if !id.contains(':') => format!("{id}:{scope}"),
        _ => ask,
    };
    asks.into_iter().map(plain).collect()
}
