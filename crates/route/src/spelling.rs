//! Reads a word that the catalog lacks as one that it has: a typo, two words run together, or a short form.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use skillhold_model::Result;

use crate::corpus::Corpus;
use crate::fields::Field;
use crate::terms::{Text, is_stop_word, stem};

/// A short word is one slip away from many others, so the longer it is, the more counts as a slip: two letters that
/// have changed places, a missing or doubled one, a wrong or extra vowel, and any wrong or extra letter.
const CHECKED_LETTERS: RangeInclusive<usize> = 4..=24;
const MISSING_FROM: usize = 5;
const VOWEL_FROM: usize = 6;
const ANY_FROM: usize = 8;
/// A request with more unknown words is about something else, or in another language.
const MOST_CHECKED: usize = 12;
const LEAST_PART_LETTERS: usize = 3;
const VOWELS: &str = "aeiouy";

/// Abbreviations and file extensions, each followed by what it stands for.
const SHORT_FORMS: &str = "
    a11y accessibility, auth authentication, config configuration, db database, deps dependencies, docs documentation,
    env environment, gcp google cloud, gh github, i18n internationalization, img image, infra infrastructure,
    k8s kubernetes, l10n localization, lib library, mgmt management, ml machine learning, mr merge request, msg message,
    o11y observability, perf performance, pg postgres, pic picture, pkg package, pr pull request, prod production,
    regex regular expression, repo repository, stats statistics, vm virtual machine, vuln vulnerability,
    cs csharp, ipynb jupyter notebook, js javascript, jsx javascript react, kt kotlin, kts kotlin, md markdown,
    ps1 powershell, py python, rb ruby, rs rust, sh bash shell, tf terraform, ts typescript, tsx typescript react,
    yml yaml, csv spreadsheet, docx word document, ods spreadsheet, odt document, ppt powerpoint presentation,
    pptx powerpoint presentation, tsv spreadsheet, xls excel spreadsheet, xlsm excel spreadsheet,
    xlsx excel spreadsheet, heic image, jpeg image, jpg image, png image, webp image, mkv video, mov video, mp4 video,
    flac audio, m4a audio, mp3 audio, wav audio";

/// Each word of a request that is read as others.
pub(crate) type Respellings = BTreeMap<String, Vec<String>>;

/// `is_taught` says whether a lesson has a stem, which then is no mistake.
pub(crate) fn respellings(corpus: &Corpus, request: &Text, is_taught: impl Fn(&str) -> bool) -> Result<Respellings> {
    static LONG_FORMS: LazyLock<HashMap<&str, &str>> =
        LazyLock::new(|| SHORT_FORMS.split(',').filter_map(|entry| entry.trim().split_once(' ')).collect());
    let has = |field, stem: &str| Ok::<_, skillhold_model::Error>(corpus.postings(field, stem)?.skills > 0);
    let mut checked = 0;
    let mut respell = |word: &str, own_stem: &str| {
        if let Some(long) = LONG_FORMS.get(word) {
            let mut known = Vec::new();
            for part in long.split(' ') {
                known.extend(has(Field::Heading, &stem(part))?.then(|| part.to_owned()));
            }
            if known.is_empty() || has(Field::Heading, own_stem)? || is_taught(own_stem) {
                return Ok(None);
            }
            known.extend(has(Field::Text, own_stem)?.then(|| word.to_owned()));
            return Ok(Some(known));
        }
        let is_checked = CHECKED_LETTERS.contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_lowercase());
        if !is_checked || checked == MOST_CHECKED || has(Field::Text, own_stem)? || is_taught(own_stem) {
            return Ok(None);
        }
        checked += 1;
        corpus.recent_spellings.get_or_insert_with(word, || correction(corpus, word))
    };
    let mut all = Respellings::new();
    for (word, own_stem) in request.words() {
        all.extend(respell(word, own_stem)?.map(|meant| (word.to_owned(), meant)));
    }
    Ok(all)
}

/// `text` as its writer meant it.
pub(crate) fn respelled(text: &str, respellings: &Respellings) -> String {
    let piece = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        let meant = respellings.get(&word.to_lowercase());
        meant.map_or_else(|| piece.to_owned(), |meant| piece.replacen(word, &meant.join(" "), 1))
    };
    text.split_inclusive(|c: char| !c.is_alphanumeric()).map(piece).collect()
}

/// The word of the most headings that `word` is a slip for. Or else, for a long word, any form of a word that skills
/// have. Or else the two words that most skills have in a row.
fn correction(corpus: &Corpus, word: &str) -> Result<Option<Vec<String>>> {
    if let Some(grammar) = swaps(word).find(|meant| is_stop_word(meant)) {
        return Ok(Some(vec![grammar]));
    }
    let slips = || swaps(word).chain(other_slips(word)).map(|meant| vec![meant]);
    let mut found = commonest(slips(), |meant| corpus.headings_with(&meant.concat()))?;
    if found.is_none() && word.len() >= ANY_FROM {
        found = commonest(slips(), |meant| corpus.skills_with(Field::Text, &stem(&meant.concat())))?;
    }
    if found.is_some() {
        return Ok(found);
    }
    let halves = (LEAST_PART_LETTERS..=word.len() - LEAST_PART_LETTERS).map(|at| word.split_at(at));
    let phrase = |meant: &[String]| Vec::from_iter(meant.iter().map(|word| stem(word))).join("_");
    commonest(halves.map(|(a, b)| vec![a.to_owned(), b.to_owned()]), |meant| {
        corpus.skills_with(Field::Phrases, &phrase(meant))
    })
}

/// The first of `readings` that the most skills have, if any has one.
fn commonest(
    readings: impl Iterator<Item = Vec<String>>,
    skills_with: impl Fn(&[String]) -> Result<usize>,
) -> Result<Option<Vec<String>>> {
    let mut best = (0, None);
    for reading in readings {
        let skills = skills_with(&reading)?;
        if skills > best.0 {
            best = (skills, Some(reading));
        }
    }
    Ok(best.1)
}

/// Each place in `word` at which a slip is likely, which the first letter is not.
fn places(word: &str) -> impl Iterator<Item = (&str, &str)> {
    (1..=word.len()).map(|at| word.split_at(at))
}

fn swaps(word: &str) -> impl Iterator<Item = String> {
    places(word).filter_map(|(before, rest)| Some([before, rest.get(1..2)?, rest.get(..1)?, rest.get(2..)?].concat()))
}

fn other_slips(word: &str) -> Vec<String> {
    // A plural is as near to other words as its singular is.
    let letters = word.trim_end_matches('s').len();
    let is_slip = |letter: char| letters >= ANY_FROM || letters >= VOWEL_FROM && VOWELS.contains(letter);
    let mut meant = Vec::new();
    for (before, rest) in places(word).filter(|_| letters >= MISSING_FROM) {
        let with = |letter: char, after: &str| [before, letter.encode_utf8(&mut [0]), after].concat();
        let mut after = rest.chars();
        if let Some(typed) = after.next() {
            meant.extend((is_slip(typed) || before.ends_with(typed)).then(|| [before, after.as_str()].concat()));
            let others = ('a'..='z').filter(|other| is_slip(typed) && is_slip(*other));
            meant.extend(others.map(|other| with(other, after.as_str())));
        }
        meant.extend(('a'..='z').map(|missed| with(missed, rest)));
    }
    meant
}
