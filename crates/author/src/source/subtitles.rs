//! The cues of SubRip, WebVTT and SubStation files, with their times.

use super::Passage;
use crate::markdown::entities_resolved;

/// The first cue of a subtitle file is within this many lines that are not blank.
const MOST_HEADER_LINES: usize = 4;

/// `None` if `text` is no subtitle file.
pub(super) fn passages(text: &str) -> Option<Vec<Passage>> {
    let lines = Vec::from_iter(text.lines().map(str::trim));
    let mut start = lines.iter().filter(|line| !line.is_empty()).take(MOST_HEADER_LINES).peekable();
    let cues = match start.peek()? {
        first if first.eq_ignore_ascii_case("[Script Info]") => {
            lines.iter().filter_map(|line| dialogue(line)).collect()
        }
        first if first.starts_with("WEBVTT") => timed(&lines),
        _ => start.any(|line| timing(line).is_some()).then(|| timed(&lines))?,
    };
    // Captions that roll repeat each line in the next cue.
    let mut passages = Vec::new();
    let mut shown = Vec::new();
    for (span, lines) in cues {
        let lines = Vec::from_iter(lines.iter().map(|line| untagged(line)).filter(|line| !line.is_empty()));
        let new = Vec::from_iter(lines.iter().skip_while(|line| shown.contains(*line)).map(String::as_str));
        passages.push(Passage { section: String::new(), span, text: new.join(" ") });
        shown = if lines.is_empty() { shown } else { lines };
    }
    Some(passages)
}

type Cue<'a> = ((u64, u64), Vec<&'a str>);

/// A cue runs from its timing to the next, less the number or the name on the line before that.
fn timed<'a>(lines: &[&'a str]) -> Vec<Cue<'a>> {
    let mut cues = Vec::<Cue<'a>>::new();
    let mut is_note = false;
    for (at, line) in lines.iter().enumerate() {
        let starts_block =
            at.checked_sub(1).and_then(|before| lines.get(before)).is_none_or(|before| before.is_empty());
        is_note =
            if starts_block { ["NOTE", "STYLE", "REGION"].iter().any(|word| line.starts_with(word)) } else { is_note };
        let is_label =
            (starts_block || line.parse::<u64>().is_ok()) && lines.get(at + 1).and_then(|next| timing(next)).is_some();
        match (timing(line), cues.last_mut()) {
            (Some(span), _) => cues.push((span, Vec::new())),
            (None, Some((_, text))) if !is_note && !is_label => text.push(line),
            _ => {}
        }
    }
    cues
}

fn timing(line: &str) -> Option<(u64, u64)> {
    let (start, end) = line.split_once("-->")?;
    Some((seconds(start)?, seconds(end.split_whitespace().next()?)?))
}

fn seconds(time: &str) -> Option<u64> {
    let whole = time.trim().split([',', '.']).next().filter(|whole| (1..=2).contains(&whole.matches(':').count()))?;
    whole.split(':').try_fold(0, |total, part| Some(total * 60 + u64::from(part.parse::<u32>().ok()?)))
}

/// `Dialogue: layer,start,end,style,name,left,right,vertical,effect,text`.
fn dialogue(line: &str) -> Option<Cue<'_>> {
    let fields = Vec::from_iter(line.strip_prefix("Dialogue:")?.splitn(10, ','));
    let &[_, start, end, .., text] = fields.as_slice() else { return None };
    Some(((seconds(start)?, seconds(end)?), text.split("\\N").collect()))
}

/// `line` without `<i>`, `<00:00:01.000>`, `{\an8}` and the like.
fn untagged(line: &str) -> String {
    let mut text = String::new();
    let mut rest = line;
    while let Some(at) = rest.find(['<', '{']) {
        let (before, from) = rest.split_at(at);
        let (mark, inside) = from.split_at(1);
        let is_tag =
            inside.starts_with(|c: char| if mark == "<" { c.is_alphanumeric() || c == '/' } else { c == '\\' });
        let Some((_, after)) = inside.split_once(['>', '}']) else { break };
        text.extend([before, if is_tag { "" } else { mark }]);
        rest = if is_tag { after } else { inside };
    }
    entities_resolved((text + rest).trim())
}
