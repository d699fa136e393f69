//! `new`: the first files of a skill.

use skillhold_model::trigger_tests::{self, TriggerTests};
use skillhold_model::{RelPath, Result, SKILL_MD, err, yaml};
use skillhold_store::File;

use crate::FileEdits;
use crate::markdown::escaped;
use crate::spec::{MOST_DESCRIPTION_CHARS, check_name, title_of};

/// The skill that leads an agent from a long text to a bundle, and its name.
pub const DISTILLER: (&str, &str) = ("distill-bundle", include_str!("distiller.md"));

#[derive(Debug)]
pub struct SkillTemplate {
    pub description: Option<String>,
    /// Requests that should activate it, and near misses that should not.
    pub triggers: Vec<String>,
    pub near_misses: Vec<String>,
}

impl SkillTemplate {
    pub fn files(&self, name: &str) -> Result<FileEdits> {
        check_name(name)?;
        let topic = name.replace('-', " ");
        let usual = || format!("Helps with {topic}. Use when the user asks about {topic}.");
        let description = self.description.as_deref().map_or_else(usual, |text| text.trim().to_owned());
        if !(1..=MOST_DESCRIPTION_CHARS).contains(&description.chars().count()) {
            return Err(
                err!(Usage, "a description has 1 to 1,024 characters").hint("say what it does, and when to use it")
            );
        }
        let text = format!(
            "---\nname: {}\ndescription: {}\n---\n\n# {}\n\n\
             ## Steps\n\n1. Say what to do first, and how to tell that it is done.\n\n\
             ## Limits\n\nSay when this skill should stop, or not be used at all.\n",
            yaml::scalar(name),
            yaml::scalar(&description),
            escaped(&title_of(name)),
        );
        let or_else = |given: &[String], usual: String| if given.is_empty() { vec![usual] } else { given.to_vec() };
        let fitting = or_else(&self.triggers, format!("Help me with {topic}"));
        let near_misses = or_else(&self.near_misses, "What is the capital of Peru?".into());
        let tests = trigger_tests::render(&fitting, &near_misses);
        TriggerTests::default().read(tests.as_bytes(), None)?;
        let files = [(SKILL_MD, text), (trigger_tests::QUERIES, tests)];
        files.into_iter().map(|(path, text)| Ok((RelPath::new(path)?, Some(File::plain(text))))).collect()
    }
}
