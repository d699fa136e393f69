//! How much of a text reached the model.

use std::collections::HashMap;

use serde::Serialize;
use skillhold_model::text::one_line;

/// A body that has lost this much has been cut. A host's substitutions lose less.
const CUT_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advertised {
    Whole,
    Cut,
    /// The host sends another description.
    Altered,
    NameOnly,
    Absent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivered {
    Whole,
    Cut,
    Altered,
    Absent,
}

/// A description without what hosts do to fit it into a list: escapes and white space.
fn plain(description: &str) -> String {
    let escapes = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&#39;", "'"), ("&amp;", "&")];
    let text = escapes.iter().fold(description.to_owned(), |text, (escape, plain)| text.replace(escape, plain));
    one_line(&text)
}

/// The grade of `sent`, and how many characters of `ours` it has.
pub(crate) fn description(ours: &str, sent: &str) -> (Advertised, usize) {
    // Twice, for a description that spells out an escape and has it escaped again.
    let ours = plain(&plain(ours));
    let sent = plain(&plain(sent));
    let start = sent.trim_end_matches(['.', '…', ' ']);
    // A cut may fall inside an escape.
    let before_escape = start.rsplit_once('&').filter(|(_, rest)| rest.len() < 5).map(|(before, _)| before);
    match [Some(start), before_escape].into_iter().flatten().find(|start| ours.starts_with(start)) {
        _ if sent.contains(&ours) => (Advertised::Whole, ours.chars().count()),
        _ if start.is_empty() => (Advertised::NameOnly, 0),
        Some(start) => (Advertised::Cut, start.chars().count()),
        None => (Advertised::Altered, 0),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fidelity {
    pub grade: Delivered,
    /// The first line of the body that did not arrive as it is, counted from 1.
    pub first_lost: usize,
    pub arrived: usize,
    pub lines: usize,
}

/// Compares a body with what the host sent of it. Line ends are no difference.
pub(crate) fn body(ours: &str, sent: &str) -> Fidelity {
    let ours = ours.replace("\r\n", "\n");
    let sent = sent.replace("\r\n", "\n");
    let lines = ours.trim().lines().count();
    let ours = ours.trim();
    if sent.contains(ours) {
        return Fidelity { grade: Delivered::Whole, first_lost: 0, arrived: lines, lines };
    }
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    sent.lines().for_each(|line| *unmatched.entry(line.trim()).or_default() += 1);
    let mut take = |line: &str| unmatched.get_mut(line.trim()).filter(|left| **left > 0).map(|left| *left -= 1);
    let lost: Vec<(usize, &str)> = ours.lines().enumerate().filter(|(_, line)| take(line).is_none()).collect();
    unmatched.retain(|_, left| *left > 0);
    let lost_bytes: usize = lost.iter().map(|(_, line)| line.len() + 1).sum();
    let new_bytes: usize = unmatched.iter().map(|(line, times)| (line.len() + 1) * times).sum();
    let says_so = unmatched.keys().filter(|line| line.contains("truncated")).count()
        > lost.iter().filter(|(_, line)| line.contains("truncated")).count();
    let grade = if says_so || lost_bytes > new_bytes + CUT_BYTES { Delivered::Cut } else { Delivered::Altered };
    Fidelity { grade, first_lost: lost.first().map_or(1, |(index, _)| index + 1), arrived: lines - lost.len(), lines }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_graded_by_its_words() {
        let ours = "Reads <b> & \"tables\".\nUse for &amp; 天气.";
        for (sent, grade) in [
            ("Reads &lt;b&gt; &amp; &quot;tables&quot;. Use for &amp;amp; 天气. - and when asked", Advertised::Whole),
            ("Reads <b> & \"tab...", Advertised::Cut),
            ("Reads &lt;b&g…", Advertised::Cut),
            ("", Advertised::NameOnly),
            ("Something else", Advertised::Altered),
        ] {
            assert_eq!(description(ours, sent).0, grade, "{sent}");
        }
    }

    #[test]
    fn a_body_is_cut_only_if_much_is_gone_or_the_host_says_so() {
        let same = "the same line again\n".repeat(100);
        let grade = |ours: &str, sent: &str| (body(ours, sent).grade, body(ours, sent).first_lost);
        assert_eq!(grade("\na\r\nb\r\n", "head\na\nb\ntail"), (Delivered::Whole, 0));
        assert_eq!(grade(&same, &same[..400]), (Delivered::Cut, 21));
        assert_eq!(grade("a\nb\nlast", "a\nb\nla\n[output truncated]"), (Delivered::Cut, 3));
        assert_eq!(grade("a\nlast $ARGUMENTS", "a\nlast"), (Delivered::Altered, 2));
        assert_eq!(grade("truncated at $5.00\nb", "truncated at .00\nb"), (Delivered::Altered, 1));
    }
}
