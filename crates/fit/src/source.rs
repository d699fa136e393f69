//! The source file that holds the result.

use std::collections::BTreeMap;
use std::fmt::Write;

use skillhold_route::gate::Thresholds;
use skillhold_route::signals::Signal;
use skillhold_route::weights::{Blend, LessonParts, WeightTable};

use crate::FitResult;
use crate::gates::{Gates, KINDS};

fn table<const PARTS: usize>(name: &str, parts: &str, weights: &BTreeMap<Blend, [f32; PARTS]>) -> String {
    let rows = Vec::from_iter(weights.iter().map(|(blend, weights)| format!("(Blend::{blend:?}, {weights:?})")));
    format!("\npub(crate) const {name}: [(Blend, {parts}); {}] = [{}];\n", rows.len(), rows.join(", "))
}

/// The text of `fitted.rs`, before it is formatted.
pub(crate) fn source(
    scores: &WeightTable,
    lessons: &BTreeMap<Blend, LessonParts>,
    gates: &Gates,
    thresholds: Thresholds,
) -> FitResult<String> {
    let mut text = format!(
        "//! Written by `scripts/fit-routing`. Do not edit.\n\n\
         #![allow(clippy::approx_constant, reason = \"a weight can be 3.14\")]\n\n\
         use std::borrow::Cow;\n\n\
         use crate::gate::{{Gate, Thresholds}};\n\
         use crate::signals::Signal;\n\
         use crate::weights::{{Blend, LessonParts, ScoreParts}};\n\n\
         pub const THRESHOLDS: Thresholds = {thresholds:?};\n"
    );
    text.extend([table("SCORES", "ScoreParts", scores), table("LESSONS", "LessonParts", lessons)]);
    let listed = |weights: &[(Signal, f32)]| {
        Vec::from_iter(weights.iter().map(|(signal, weight)| format!("(Signal::{signal:?}, {weight:?})"))).join(", ")
    };
    for ((_, name, _), gate) in KINDS.iter().zip(gates.values()) {
        let fit = listed(&gate.fit);
        let first = listed(&gate.first);
        let weights = format!("fit: Cow::Borrowed(&[{fit}]), first: Cow::Borrowed(&[{first}])");
        let gate = format!("Gate {{ {weights}, answers_from: {:?} }}", gate.answers_from);
        writeln!(text, "\npub(crate) const {name}: Gate = {gate};")?;
    }
    Ok(text)
}
