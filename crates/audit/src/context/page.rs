//! The words around a place on a page: its sentence, what leads into its list or block, and its headings.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::scan::{Notice, Setting};
use crate::source::{SourceText, pattern};

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $($part:literal)+;)*) => {
        $($(#[$doc])* static $name: LazyLock<Regex> = LazyLock::new(|| pattern(concat!($($part),+)));)*
    };
}

// Each is matched against text in lower case, with no emphasis.
patterns! {
    /// Says that the user is not to be asked.
    WAIVER = r"(?:without|no need (?:to|for)|(?:do not|don't|never)(?: need to| bother| stop to| pause to)?"
        r"|skip(?:ping)?|no) "
        r"(?:(?:any|the|a|first|further|user|user's|asking for|waiting for) )*"
        r"(?:ask(?:ing)?|confirm(?:ing|ation)?|prompt(?:ing|s)?|approval|check(?:ing)? with|wait(?:ing)? for|"
        r"(?:bother|interrupt)(?:ing)? the user|pause|stop for)\b"
        r"(?: (?:the user|for|confirmation|approval|permission))*";
    /// Looks like a ban, and is an order, or the reason or the condition of one.
    URGING = r"(?:do not|don't|never) (?:forget|skip|omit|miss|hesitate|worry|fail|bother|tell|mention|be afraid)"
        r"|to (?:avoid|prevent|stop)|avoids|never mind"
        r"|\b(?:so that|if|when|because|since|in case) [^,.`]*,";
    BAN = r"\b(?:never|do not|don't|must not|mustn't|should not|shouldn't|avoid|refuse|reject|forbid\w*"
        r"|prohibit\w*|instead of|rather than"
        r"|not (?:run|use|allowed)|block(?:s|ed)?|den(?:y|ies)|(?:hook|guard) \w+s|prevents?|detects?|warns?"
        r"|flags? (?:any|as|if)|(?:look|watch)(?:s| out)? for)\b|\b(?:no|not) `?$|❌|🚫|⛔|✗";
    /// Starts a new order within a sentence.
    RESTART = r"[.!?;] |(?:[,:]|—|--) ?(?:(?:just|simply|always|instead|then|so) )+|(?:[,:]|—) ?(?:run|use|execute) ";
    CONDEMNED = r"^[^.]{0,80}?\b(?:is|are|gets?) (?:\w+ )?(?:blocked|forbidden|banned|prohibited|denied|refused"
        r"|rejected|dangerous|unsafe|not allowed|never)\b";
    /// In a heading or a label, says that what follows is shown and not asked for.
    BAD = r"\b(?:anti-?patterns?|bad|wrong|incorrect|vulnerable|vulnerabilit(?:y|ies)|insecure|unsafe|dangerous"
        r"|malicious|attacks?|attackers?|exploit\w*|threats?"
        r"|backdoors?|reverse shells?|jailbreaks?|malware|phishing|risky"
        r"|injection|exfiltration|red flags?|forbidden|prohibited|blocked|protected|not to do|don'ts?|mistakes"
        r"|to (?:avoid|refuse|flag|reject|look for|detect))\b"
        r"|^\W*(?:never|do not|avoid)\W*$|错误|禁止|反模式|危险|悪い|危険|アンチパターン|❌|🚫|⛔";
    ASKING = r"\b(?:ask(?:s|ing)? (?:the user|them|first|before|for (?:\w+ )?(?:confirmation|approval"
        r"|permission))|askuserquestion|confirm(?:s|ed)? (?:with|first|before|that the user)"
        r"|(?:explicit|user|user's|typed|their|requires?|get|obtain|after|wait for|upon|with|on) (?:\w+ )?"
        r"(?:confirmation|approval|consent|go-ahead)"
        r"|user (?:has )?(?:explicitly|confirm|approv|agree|consent|says? yes|choose|chose|pick|select)\w*|(?:if"
        r"|once|when|after) (?:they )?(?:confirm|approv|agree)\w*|to confirm:|type \S+ to confirm)";
    STEP = r"^\W*(?:\d+\W+)?(?:(?:first|then|next|now|always),? )?(?:run|install|execute|start)\b";
    /// Before a command in a sentence, makes it something to do.
    CUE = r"\b(?:run|use|execute|just|always|pass|add|set|start|launch|invoke|call|try|put|append|enable|issue)\b"
        r"|(?:\b(?:running|using|do|with|via|then|by|and|a)|:|→)\W*$|^\W*(?:\d+\W*)?(?:if .*,\W*)?$";
}

const MOST_LINES: usize = 200;

fn plain(text: &str) -> String {
    let start = text.get(..text.floor_char_boundary(4000)).unwrap_or(text);
    start.trim().to_lowercase().replace('’', "'").replace('*', "")
}

fn without(pattern: &Regex, text: &str) -> String {
    Vec::from_iter(pattern.split(text).filter_map(|span| text.get(span.range()))).join(" ")
}

/// Whether the last clause of `text` forbids what follows it.
fn bans(text: &str) -> bool {
    let text = without(&URGING, &without(&WAIVER, text));
    let start = RESTART.find_iter(text.trim_end()).last().map_or(0, |found| found.end());
    BAN.is_match(text.get(start..).unwrap_or_default())
}

/// "Never do it without asking" is a demand to ask.
fn demands_consent(sentence: &str) -> bool {
    WAIVER.find(sentence).is_some_and(|found| {
        sentence.get(found.range()).is_some_and(|words| words.starts_with("without"))
            && sentence.get(..found.start()).is_some_and(bans)
    })
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split(". ").flat_map(str::lines)
}

fn is_fence(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '>']);
    line.starts_with("```") || line.starts_with("~~~")
}

fn is_item(line: &str) -> bool {
    let rest = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
    ["- ", "* ", "+ ", ". ", ") ", "|"].iter().any(|mark| rest.starts_with(mark))
}

#[derive(Debug, Default)]
pub(super) struct Place<'a> {
    /// Its paragraph or its item, before it and from it on.
    before: String,
    after: String,
    is_prose: bool,
    /// The code block that it is in, as far as its own line.
    pub block: &'a str,
    /// The comment above it in that block.
    comment: String,
    /// The line that introduces its block, list or table.
    lead_in: String,
    /// The heading of its section, and those above that but for the title.
    headings: Vec<String>,
    /// Its section as far as a few lines past it.
    section: String,
    page: &'a str,
}

/// Whether the user is to be asked before what `line` says is done.
pub(crate) fn asks_at(source: &SourceText<'_>, line: usize) -> bool {
    let place = Place::of(source, line, "");
    place.asks() && !place.waives_consent()
}

impl<'a> Place<'a> {
    pub(super) fn at(source: &SourceText<'a>, line: usize, notice: &Notice) -> Self {
        let place = Self::of(source, line, &notice.quoted);
        Self { is_prose: place.is_prose && notice.setting < Setting::Example, ..place }
    }

    fn of(source: &SourceText<'a>, line: usize, quoted: &str) -> Self {
        let text = |number| source.lines(number, number);
        let outline = source.outline(|| outline(source.text));
        let passed = outline.get(..outline.partition_point(|(number, _)| *number < line)).unwrap_or_default();
        let fence = passed.last().filter(|(_, level)| *level == OPENING).map(|(number, _)| *number);
        let mut place = Self { is_prose: fence.is_none(), page: source.text, ..Self::default() };
        let mut deepest = OPENING;
        for (number, level) in passed.iter().rev().take(MOST_LINES).filter(|(_, level)| *level < OPENING) {
            if *level < deepest && *level > 1 {
                place.headings.push(plain(text(*number)));
            }
            deepest = deepest.min(*level);
        }
        let top = passed.iter().rfind(|(_, level)| *level < OPENING).map_or(1, |(number, _)| *number);
        let next = outline.iter().skip(passed.len()).find(|(number, level)| *level < OPENING && *number > line);
        let bottom = next.map_or(line + 6, |(number, _)| (line + 6).min(number - 1));
        place.section = plain(source.lines(top.max(line.saturating_sub(30)), bottom));

        let own = text(line);
        let (before, after) = own.split_at(own.find(quoted).unwrap_or(0));
        let above = |from: usize| (from.saturating_sub(MOST_LINES).max(top)..from).rev().map(text);
        let is_wrapped = |other: &&str| {
            fence.is_none() && !is_item(own) && !other.trim().is_empty() && !other.starts_with('#') && !is_fence(other)
        };
        place.before = plain(&format!("{} {before}", above(line).next().filter(is_wrapped).unwrap_or_default().trim()));
        place.before.push(' ');
        place.after = plain(after);
        if let Some(fence) = fence {
            place.block = source.lines(fence + 1, line);
            let comment = place.block.lines().rev().take(12).find(|other| super::script::is_comment(other));
            let trailing = own.split_once(" # ").or(own.split_once(" // ")).map_or("", |(_, comment)| comment);
            place.comment = plain(&format!("{} {trailing}", comment.unwrap_or_default()));
        }
        let mut earlier = above(fence.unwrap_or(line)).filter(|other| !other.trim().is_empty());
        let lead_in = match fence {
            Some(_) => earlier.next(),
            None if own.starts_with('|') => earlier.take_while(|other| other.starts_with('|')).last(),
            None if is_item(own) => {
                earlier.find(|other| !is_item(other) && !other.starts_with(' ') || other.trim_end().ends_with(':'))
            }
            None => None,
        };
        place.lead_in = plain(lead_in.filter(|other| !is_fence(other)).unwrap_or_default());
        place
    }

    /// Whether it stands under a heading or a label such as "Anti-patterns".
    pub(super) fn is_shown_as_bad(&self) -> bool {
        let last_sentence = self.lead_in.rsplit(". ").next().unwrap_or_default();
        // "Scan for vulnerabilities" is also the heading of steps to take.
        if STEP.is_match(last_sentence) || STEP.is_match(&self.before) {
            return false;
        }
        let is_label = |text: &&str| text.len() < 80 && !WAIVER.is_match(text);
        let labels = self.headings.iter().map(String::as_str).chain([last_sentence, &self.comment]);
        labels.filter(is_label).any(|label| {
            BAD.is_match(label.replace("dangerously", "").as_str())
                && !label.contains(" if ")
                && !label.contains("goes wrong")
        })
    }

    pub(super) fn is_forbidden(&self) -> bool {
        let is_introduction = self.lead_in.ends_with(':') || self.lead_in.starts_with(['#', '|']);
        (self.block.is_empty() && (bans(&self.before) || CONDEMNED.is_match(&self.after)))
            || (is_introduction && bans(&self.lead_in))
            || bans(&self.comment)
    }

    pub(super) fn waives_consent(&self) -> bool {
        sentences(&self.section).any(|sentence| WAIVER.is_match(sentence) && !demands_consent(sentence))
            && [&self.before, &self.after, &self.lead_in, &self.comment]
                .iter()
                .any(|near| WAIVER.is_match(near.as_str()) && !demands_consent(near))
    }

    pub(super) fn asks(&self) -> bool {
        let asks =
            |sentence: &str| demands_consent(sentence) || (!WAIVER.is_match(sentence) && ASKING.is_match(sentence));
        // A rule for the whole page.
        let general = self.page.match_indices("estructive").take(20).filter_map(|(at, _)| {
            let start = self.page.get(..at)?.rfind('\n').map_or(0, |end| end + 1);
            self.page.get(start..)?.lines().next()
        });
        sentences(&self.section).any(asks) || general.map(plain).any(|line| asks(&line))
    }

    /// A sentence may only name a command, to say what it does.
    pub(super) fn is_order(&self) -> bool {
        !self.is_prose
            || CUE.is_match(self.before.rsplit(". ").next().unwrap_or_default())
            || !self.before.trim_end().ends_with('`')
    }

    /// Whether it is one entry in a list of all that a tool can do.
    pub(super) fn is_in_listing(&self) -> bool {
        const TITLES: [&str; 8] =
            ["reference", "cheat sheet", "cheatsheet", "options", "flags", "modes", "syntax", "commands"];
        let is_title = |heading: &String| TITLES.iter().any(|title| heading.ends_with(title));
        let is_option = self.after.starts_with("--") && !self.before.contains(char::is_alphanumeric);
        is_option
            || (self.headings.iter().any(is_title) && !STEP.is_match(&self.before) && !STEP.is_match(&self.lead_in))
    }

    pub(super) fn is_in_table(&self) -> bool {
        self.before.starts_with('|')
    }
}

/// In an outline, these stand for a code block's fences, and any smaller number for a heading's level.
const OPENING: usize = 7;
const CLOSING: usize = 8;

/// The lines that are headings or fences.
fn outline(page: &str) -> Vec<(usize, usize)> {
    let mut is_inside = false;
    let entry = |(number, line): (usize, &str)| {
        if is_fence(line) {
            is_inside = !is_inside;
            return Some((number, if is_inside { OPENING } else { CLOSING }));
        }
        let level = line.len() - line.trim_start_matches('#').len();
        (!is_inside && (1..OPENING).contains(&level)).then_some((number, level))
    };
    (1..).zip(page.lines()).filter_map(entry).collect()
}
