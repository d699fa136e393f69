//! The cross-validated figures as Markdown tables, in percent.

use std::collections::BTreeSet;
use std::fmt::Write;

use skillhold_route::gate::Thresholds;

use crate::FitResult;
use crate::samples::{Catalog, Sample};
use crate::sets::NAMES;
use crate::validation::{HeldOut, Response, SETUPS, share};

fn cell(responses: &[Response], has_skill: bool, test: fn(&Response) -> bool) -> String {
    let among = Vec::from_iter(responses.iter().filter(|response| response.has_skill == has_skill));
    if among.is_empty() { String::new() } else { format!("{:.1}", share(&among, |response| test(response)) * 100.0) }
}

fn is_right_first(response: &Response) -> bool {
    response.is_answered && response.rank == Some(1)
}

pub(crate) fn tables(held_out: &[HeldOut<'_>], thresholds: Thresholds) -> FitResult<String> {
    let responses = |models, among: &dyn Fn(&Sample) -> bool| {
        let samples = held_out.iter().filter(|one| among(one.sample) && !one.sample.is_orphan);
        Vec::from_iter(samples.map(|one| one.response(models, thresholds)))
    };
    let mut text =
        "| Set | Ranked by | Right first | Right in five | Refused | Hook is right | Hook intrudes | Hit@1 |\n\
                    |---|---|---|---|---|---|---|---|\n"
            .to_owned();
    for (catalog, part, setups) in [(Catalog::Whole, "", SETUPS.len()), (Catalog::Part, ", 1 to 100 skills", 2)] {
        for set in NAMES {
            for (how, models) in SETUPS.into_iter().take(setups) {
                let responses = responses(models, &|sample| sample.set == set && sample.catalog == catalog);
                let cells = [
                    cell(&responses, true, is_right_first),
                    cell(&responses, true, |one| one.is_answered && one.rank.is_some()),
                    cell(&responses, false, |one| !one.is_answered),
                    cell(&responses, true, |one| one.hook_is_right),
                    cell(&responses, false, |one| one.hook_speaks),
                    cell(&responses, true, |one| one.rank == Some(1)),
                ];
                writeln!(text, "| {set}{part} | {how} | {} |", cells.join(" | "))?;
            }
        }
    }

    let real = held_out.iter().map(|one| one.sample).filter(|sample| sample.has_skill && !sample.kind.is_empty());
    let kinds = Vec::from_iter(BTreeSet::from_iter(real.map(|sample| sample.kind.as_str())));
    writeln!(text, "\n| Ranked by | {} |\n|---|{}", kinds.join(" | "), "---|".repeat(kinds.len()))?;
    for (how, models) in SETUPS {
        let of_kind = |kind| responses(models, &|sample| sample.kind == kind && sample.catalog == Catalog::Whole);
        let cells = Vec::from_iter(kinds.iter().map(|kind| cell(&of_kind(*kind), true, is_right_first)));
        writeln!(text, "| {how} | {} |", cells.join(" | "))?;
    }
    Ok(text)
}
