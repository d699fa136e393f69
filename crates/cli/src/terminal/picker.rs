//! The list in which a person chooses skills.

use inquire::list_option::ListOption;
use inquire::validator::Validation;
use inquire::{InquireError, MultiSelect, Select};
use skillhold_app::context::OfferedSkill;
use skillhold_app::discovery::DiscoveredSkill;
use skillhold_model::text::count;
use skillhold_model::{Result, err};

use crate::print::{self, Page};

const ROWS: usize = 15;

/// The indexes of the chosen skills. `columns` is the width of the terminal, if that is known.
pub(super) fn pick(skills: &[OfferedSkill], columns: Option<usize>) -> Result<Vec<usize>> {
    // The picker draws a mark and a box before each row.
    let width = columns.unwrap_or(80).saturating_sub(8);
    let rows = Page::written_by(Some(width), |page| print::choices(page, skills));
    let texts: Vec<String> = skills.iter().map(|s| format!("{} {}", s.name, s.description).to_lowercase()).collect();
    // A match in the name comes first, and else the order stays.
    let matches = |typed: &str, _: &&str, _: &str, index: usize| {
        let typed = typed.to_lowercase();
        let text = texts.get(index)?;
        let skill = skills.get(index)?;
        let in_name = i64::from(skill.name.as_str().contains(typed.trim()));
        text.contains(&typed).then_some((in_name << 32) - index as i64)
    };
    let summary = |chosen: &[ListOption<&&str>]| count(chosen.len(), "skill");
    let chosen = MultiSelect::new("Which skills?", rows.lines().collect())
        .with_help_message("type to search, space to choose, → for all shown, enter to go on")
        .with_keep_filter(false)
        .with_page_size(ROWS)
        .with_scorer(&matches)
        .with_formatter(&summary)
        .with_validator(|chosen: &[ListOption<&&str>]| {
            Ok(if chosen.is_empty() {
                Validation::Invalid("choose one with space, or leave with escape".into())
            } else {
                Validation::Valid
            })
        })
        .raw_prompt();
    match chosen {
        Ok(chosen) => Ok(chosen.iter().map(|option| option.index).collect()),
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => {
            Err(err!(Declined, "nothing was changed: no skill was chosen"))
        }
        Err(cause) => Err(err!(Io, "the picker failed: {cause}").hint("choose with `-s NAME`")),
    }
}

/// The place of the one that is chosen, unless the person leaves.
pub(super) fn pick_discovered(
    skills: &[DiscoveredSkill],
    from: usize,
    columns: Option<usize>,
) -> Result<Option<usize>> {
    if skills.is_empty() {
        return Ok(None);
    }
    let width = columns.unwrap_or(80).saturating_sub(4);
    let rows = Page::written_by(Some(width), |page| print::discovery::choices(page, skills));
    let chosen = Select::new("Preview which?", rows.lines().collect())
        .with_help_message("enter to preview, escape to leave")
        .without_filtering()
        .with_page_size(ROWS)
        .with_starting_cursor(from)
        .raw_prompt();
    match chosen {
        Ok(chosen) => Ok(Some(chosen.index)),
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => Ok(None),
        Err(cause) => Err(err!(Io, "the picker failed: {cause}").hint("install one with `skillhold add SOURCE`")),
    }
}
