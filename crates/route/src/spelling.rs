//! Reads a word that the catalog lacks as one that it has: a typo, two words run together, or a short form.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use skillhold_model::Result;

use crate::corpus::Corpus;
use crate::fields::Field;
use crate::terms::{Text, stem};

/// A shorter word is one slip away from too many others.
const CHECKED_LETTERS: RangeInclusive<usize> = 5..=24;
/// From the first length a wrong or extra vowel is a slip, and from the second any letter.
const LONG_AND_LONGER: (usize, usize) = (6, 8);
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

/// `request` in the catalog's words. `is_taught` says whether a lesson has a stem, which then is no mistake.
pub(crate) fn respelled(corpus: &Corpus, request: &Text, is_taught: impl Fn(&str) -> bool) -> Result<Text> {
    static LONG_FORMS: LazyLock<HashMap<&str, &str>> =
        LazyLock::new(|| SHORT_FORMS.split(',').filter_map(|entry| entry.trim().split_once(' ')).collect());
    let has = |field, stem: &str| Ok::<_, skillhold_model::Error>(corpus.postings(field, stem)?.skills > 0);
    let mut checked = 0;
    request.with_words(|word, own_stem| {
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
    })
}

/// The word of the most headings that `word` is a slip for, or else the two that most skills have in a row.
fn correction(corpus: &Corpus, word: &str) -> Result<Option<Vec<String>>> {
    let mut found = Vec::new();
    for meant in meant_by(word) {
        found.extend(
            Some(corpus.headings_with(&meant)?).filter(|skills| *skills > 0).map(|skills| (skills, vec![meant])),
        );
    }
    if found.is_empty() {
        for (first, second) in (LEAST_PART_LETTERS..=word.len() - LEAST_PART_LETTERS).map(|at| word.split_at(at)) {
            let skills = corpus.postings(Field::Phrases, &[stem(first), stem(second)].join("_"))?.skills;
            found.extend((skills > 0).then(|| (skills, vec![first.to_owned(), second.to_owned()])));
        }
    }
    Ok(found.into_iter().max().map(|(_, words)| words))
}

/// What someone who typed `word` may have meant. A slip seldom changes the first letter, and a short word with another
/// consonant is usually another word.
fn meant_by(word: &str) -> Vec<String> {
    let (long, longer) = LONG_AND_LONGER;
    let is_slip = |letter: char| word.len() >= longer || word.len() >= long && VOWELS.contains(letter);
    let mut meant = Vec::new();
    for (before, rest) in (1..=word.len()).map(|at| word.split_at(at)) {
        let with = |letter: char, after: &str| [before, letter.encode_utf8(&mut [0]), after].concat();
        meant.extend(('a'..='z').map(|missed| with(missed, rest)));
        let mut after = rest.chars();
        let Some(typed) = after.next() else { continue };
        if is_slip(typed) {
            meant.extend(('a'..='z').filter(|other| is_slip(*other)).map(|other| with(other, after.as_str())));
        }
        if is_slip(typed) || before.ends_with(typed) {
            meant.push([before, after.as_str()].concat());
        }
        meant.extend(after.next().map(|next| with(next, &format!("{typed}{}", after.as_str()))));
    }
    meant
}
