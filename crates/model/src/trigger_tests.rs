//! A skill's trigger tests: requests that should activate it, and near misses that should not.
//!
//! Three formats are in use: `test-prompts.json`, and agentskills.io's `eval_queries.json` and
//! `evals.json`, which NVIDIA writes with keys of its own. They are told apart by their content.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jsonc_parser::common::Ranged;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::{Code, Error, Result, err, json, limits};

/// Where a skill keeps its tests.
pub const FILES: [&str; 5] =
    ["test-prompts.json", QUERIES, "evals/eval_queries.json", "evals/evals.json", "evals.json"];
/// The one that we write.
pub const QUERIES: &str = "eval_queries.json";

/// The keys under which a file may list its cases.
const LIST_KEYS: [&str; 3] = ["test_cases", "evals", "cases"];
const PROMPT_KEYS: [&str; 3] = ["prompt", "query", "question"];
/// The key with which a case names the skill that should answer it, or with `null` none.
const EXPECTED_SKILL: &str = "expected_skill";

/// The text of a [`QUERIES`] file.
pub fn render(fitting: &[String], near_misses: &[String]) -> String {
    let cases = fitting.iter().map(|query| (query, true)).chain(near_misses.iter().map(|query| (query, false)));
    let line = |(query, fits): (&String, bool)| {
        format!(r#"  {{"query": {}, "should_trigger": {fits}}}"#, Value::from(&**query))
    };
    format!("[\n{}\n]\n", Vec::from_iter(cases.map(line)).join(",\n"))
}

#[derive(Debug, Clone, Default)]
pub struct TriggerTests {
    /// Whose tests they are, if a file says so.
    pub skill: Option<String>,
    pub fitting: Vec<Fitting>,
    pub near_misses: Vec<String>,
    /// The share of the fitting requests that must activate the skill, if not all.
    pub pass_rate: Option<f64>,
    /// Compiling the patterns of replies takes longer than indexing the skill.
    skips_expectations: bool,
}

/// A request that should activate the skill.
#[derive(Debug, Clone)]
pub struct Fitting {
    pub prompt: String,
    pub expect: Option<Expectation>,
}

/// What the reply to a fitting request should hold.
#[derive(Debug, Clone)]
pub struct Expectation {
    /// As its author wrote it.
    pub text: String,
    pattern: Regex,
    /// Prose for a human grader, which a good reply need not repeat.
    is_description: bool,
}

impl Expectation {
    pub fn pattern(text: &str, code: Code) -> Result<Self> {
        let pattern = Regex::new(text).map_err(|cause| {
            let cause = cause.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::new(code, format!("`{text}` is not a regular expression: {cause}"))
                .hint("put `\\` before a character such as `(` or `[` to mean it literally")
        })?;
        if pattern.is_match("") && pattern.is_match("x") {
            return Err(Error::new(code, format!("`{text}` matches any reply, so it would prove nothing")));
        }
        Ok(Self { text: text.to_owned(), pattern, is_description: false })
    }

    /// The `expected_output` of `evals.json`: `/a pattern/`, one word to find, or a description.
    fn output(text: &str) -> Result<Self> {
        if let Some(pattern) = text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            return Self::pattern(pattern, Code::BadTests);
        }
        let words: Vec<String> = text.split_whitespace().map(regex::escape).collect();
        let pattern = RegexBuilder::new(&words.join(r"\s+")).case_insensitive(true).build();
        let pattern = pattern.map_err(|_| err!(BadTests, "`expected_output` is too long"))?;
        // Chinese prose has no spaces.
        let is_description = words.len() > 1 || text.contains(|c| ('\u{3400}'..='\u{9fff}').contains(&c));
        Ok(Self { text: text.to_owned(), pattern, is_description })
    }

    /// Whether `reply` meets it. Only a person can tell that a reply misses a description.
    pub fn is_met_by(&self, reply: &str) -> Option<bool> {
        Some(self.pattern.is_match(reply)).filter(|is_met| *is_met || !self.is_description)
    }
}

impl TriggerTests {
    /// The tests in all [`FILES`] of the skill `name`. `bytes_of` gives a file, if the skill has it.
    pub fn of_skill(name: &str, bytes_of: impl Fn(&str) -> Option<Result<Vec<u8>>>) -> Result<Self> {
        Self::default().with_files(name, bytes_of)
    }

    /// The requests that they say that the skill fits.
    pub fn fitting_requests(name: &str, bytes_of: impl Fn(&str) -> Option<Result<Vec<u8>>>) -> Result<Vec<String>> {
        let tests = Self { skips_expectations: true, ..Self::default() }.with_files(name, bytes_of)?;
        Ok(tests.fitting.into_iter().map(|case| case.prompt).collect())
    }

    fn with_files(mut self, name: &str, bytes_of: impl Fn(&str) -> Option<Result<Vec<u8>>>) -> Result<Self> {
        for file in FILES {
            let Some(bytes) = bytes_of(file) else { continue };
            self.read(&bytes?, Some(name)).map_err(|error| error.in_file(file))?;
        }
        Ok(self)
    }

    /// Adds the tests of one file. `name` is that of their skill, if it is known.
    pub fn read(&mut self, bytes: &[u8], name: Option<&str>) -> Result<()> {
        limits::TESTS_BYTES.check(bytes.len(), "the file")?;
        let document: Value = json::parse(bytes, Code::BadTests)?;
        let cases = cases_of(&document).ok_or_else(|| {
            err!(BadTests, "it holds no list of cases")
                .hint(r#"write `[{"query": "…", "should_trigger": true}]`, or a list under `test_cases` or `evals`"#)
        })?;
        let declared = ["skill", "skill_name"].into_iter().find_map(|key| document.get(key)?.as_str());
        let owner = owner(cases, name, declared);
        for (index, case) in cases.iter().enumerate() {
            self.read_case(case, owner, document.get("evals").is_some()).map_err(|error| Error {
                message: format!("case {}: {}", index + 1, error.message),
                line: line_of_case(bytes, index),
                ..error
            })?;
        }
        self.skill = declared.or(owner).map(str::to_owned).or(self.skill.take());
        if let Some(rate) = document.get("minimum_pass_rate").filter(|rate| !rate.is_null()) {
            let share = rate.as_f64().or_else(|| rate.as_str()?.trim().parse().ok());
            let share = share.filter(|share| *share > 0.0 && *share <= 1.0);
            let fault = || err!(BadTests, "`minimum_pass_rate` must be a number above 0 and at most 1");
            self.pass_rate = Some(share.ok_or_else(fault)?);
        }
        Ok(())
    }

    /// In `evals.json`, every case fits unless it says otherwise.
    fn read_case(&mut self, case: &Value, owner: Option<&str>, fits_by_default: bool) -> Result<()> {
        let fault = |message: &str| Error::new(Code::BadTests, message);
        let text = |key: &str| match case.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            Some(_) => Err(fault(&format!("`{key}` must be text in quotes"))),
        };
        let prompt = PROMPT_KEYS.into_iter().find_map(|key| text(key).transpose());
        let prompt = prompt.ok_or_else(|| fault("it has no `prompt`, `query` or `question`"))??;
        let flag = case.get("should_trigger").map(|flag| flag.to_string().trim_matches('"').to_lowercase());
        let fits = match (flag.as_deref(), text("type")?.map(str::to_lowercase).as_deref()) {
            (Some("true"), _) | (None, Some("should_trigger")) => true,
            (Some("false"), _) | (None, Some("should_not_trigger")) => false,
            (Some(_), _) => return Err(fault("`should_trigger` must be true or false")),
            // It may go either way.
            (None, Some("edge_case")) => return Ok(()),
            (None, _) if case.get(EXPECTED_SKILL).is_some() => {
                text(EXPECTED_SKILL)?.is_some_and(|expected| Some(expected) == owner)
            }
            (None, _) if fits_by_default => true,
            (None, _) => {
                let hint = "give `should_trigger`, `expected_skill`, \
                            or a `type` of should_trigger, should_not_trigger or edge_case";
                return Err(fault("it does not say whether it should trigger the skill").hint(hint));
            }
        };
        if !fits {
            self.near_misses.push(prompt.to_owned());
            return Ok(());
        }
        let expect = match text("expect")? {
            _ if self.skips_expectations => None,
            Some(pattern) => Some(Expectation::pattern(pattern, Code::BadTests)?),
            None => text("expected_output")?.map(Expectation::output).transpose()?,
        };
        self.fitting.push(Fitting { prompt: prompt.to_owned(), expect });
        Ok(())
    }
}

/// A file is a list of cases, an object that has one, or a single case.
fn cases_of(document: &Value) -> Option<&[Value]> {
    let listed = document.as_array().or_else(|| LIST_KEYS.into_iter().find_map(|key| document.get(key)?.as_array()));
    let is_case = PROMPT_KEYS.into_iter().any(|key| document.get(key).is_some());
    listed.map(Vec::as_slice).or(is_case.then(|| std::slice::from_ref(document)))
}

/// What `cases` call the skill whose tests they are. A skill that was renamed, by its publisher or by `add --as`, is
/// still called by its old name there: the one that the file declares, or else the one that is expected most often.
fn owner<'a>(cases: &'a [Value], name: Option<&'a str>, declared: Option<&'a str>) -> Option<&'a str> {
    let mut counts = BTreeMap::<&str, (usize, Reverse<usize>)>::new();
    for (index, case) in cases.iter().enumerate() {
        let expected = case.get(EXPECTED_SKILL).and_then(Value::as_str).map(str::trim);
        if let Some(expected) = expected.filter(|expected| !expected.is_empty()) {
            counts.entry(expected).or_insert((0, Reverse(index))).0 += 1;
        }
    }
    let commonest = counts.iter().max_by_key(|(_, count)| **count).map(|(expected, _)| *expected);
    name.filter(|name| counts.contains_key(name)).or(declared).or(commonest)
}

fn line_of_case(bytes: &[u8], index: usize) -> Option<usize> {
    let text = json::decode(bytes, Code::BadTests).ok()?;
    let root = jsonc_parser::parse_to_ast(&text, &Default::default(), &Default::default()).ok()?.value?;
    let under = |key| root.as_object()?.get_array(key);
    let case = root.as_array().or_else(|| LIST_KEYS.into_iter().find_map(under))?.elements.get(index)?;
    Some(crate::text::line_at(&text, case.start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: impl AsRef<[u8]>) -> Result<TriggerTests> {
        let mut tests = TriggerTests::default();
        tests.read(text.as_ref(), None).map(|()| tests)
    }

    #[test]
    fn the_three_formats_say_the_same_however_they_were_saved() {
        for text in [
            r#"{"test_cases": [{"type": "should_trigger", "prompt": "a"}, {"type": "edge_case", "prompt": "c"},
                {"type": "should_not_trigger", "prompt": "b"}], "minimum_pass_rate": 0.8}"#,
            r#"[{"query": "a", "should_trigger": true}, // Close.
                {"query": "b", "should_trigger": "False"},]"#,
            r#"{"evals": [{"id": 1, "prompt": "a"}, {"prompt": "b", "should_trigger": false}]}"#,
            r#"[{"question": "b", "expected_skill": null}, {"question": "a", "expected_skill": "x"}]"#,
            r#"{"evals": [{"prompt": "a"}, {"prompt": "b", "expected_skill": null}]}"#,
            r#"{"evals": [{"prompt": "a"}, {"prompt": "b", "expected_skill": "x", "should_trigger": false}]}"#,
            r#"{"skill": "x", "cases": [{"question": "b", "expected_skill": "y"},
                {"question": "a", "expected_skill": "x"}]}"#,
        ] {
            let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [text.into(), utf16, format!("\u{feff}{}", text.replace('\n', "\r")).into_bytes()] {
                let tests = read(bytes).unwrap();
                assert_eq!(Vec::from_iter(tests.fitting.iter().map(|case| &case.prompt)), ["a"]);
                assert_eq!(tests.near_misses, ["b"]);
            }
        }
    }

    #[test]
    fn a_case_that_expects_another_skill_is_a_near_miss_also_after_a_rename() {
        let case = |question, skill| format!(r#"{{"question": "{question}", "expected_skill": "{skill}"}}"#);
        let file = format!("[{}, {}, {}]", case("a", "x"), case("b", "y"), case("c", "y"));
        let near_misses = |name| {
            let bytes_of = |path: &str| (path == "evals/evals.json").then(|| Ok(file.clone().into_bytes()));
            TriggerTests::of_skill(name, bytes_of).unwrap().near_misses
        };
        assert_eq!(near_misses("x"), ["b", "c"]);
        assert_eq!(near_misses("y"), ["a"]);
        assert_eq!(near_misses("acme-y"), ["a"]);
        assert_eq!(read(case("a", "x")).unwrap().fitting.len(), 1);
    }

    #[test]
    fn a_description_of_the_reply_is_never_held_against_it() {
        let meets = |expected: &str, reply| Expectation::output(expected).unwrap().is_met_by(reply);
        assert_eq!(meets(r"/^\d+ files$/", "12 files"), Some(true));
        assert_eq!(meets(r"/^\d+ files$/", "some files"), Some(false));
        assert_eq!(meets("Total (net)", "the total\n(net) is 3"), Some(true));
        assert_eq!(meets("SUNNY-42", "no idea"), Some(false));
        assert_eq!(meets("A forecast in millimetres", "It is 5 mm."), None);
        assert_eq!(meets("一张显示收入最高三个月的柱状图", "好的"), None);
    }

    #[test]
    fn a_bad_case_is_named() {
        for (text, cause) in [
            (r#"[{"query": "a", "should_trigger": true}, {"query": "b"}]"#, "case 2: it does not say whether"),
            ("[\n\n{\"query\": 7, \"should_trigger\": true}]", "line 3: case 1: `query` must be text"),
            (r#"{"evals": [{"prompt": "a", "expect": "("}]}"#, "not a regular expression: unclosed group"),
            (r#"{"evals": [{"prompt": "a", "expect": ".*"}]}"#, "matches any reply"),
            (r#"{"test_cases": [], "minimum_pass_rate": 80}"#, "at most 1"),
            ("[\n{“query”: 1}]", "line 2: this is not valid JSON"),
            ("", "no list of cases"),
        ] {
            let error = read(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
