//! One measured figure, with what it stands beside and the target that it is held to.

use std::fmt;

use crate::stand::Sample;

#[derive(Clone, Copy)]
pub(crate) enum Amount {
    Seconds(f64),
    Mebibytes(f64),
    Bytes(f64),
    Rate(f64),
    /// From 0 to 1.
    Share(f64),
    Plain(f64),
}

impl Amount {
    pub(crate) fn memory(kib: u64) -> Self {
        Self::Mebibytes(kib as f64 / 1024.0)
    }

    fn value(self) -> f64 {
        let (Self::Seconds(value)
        | Self::Mebibytes(value)
        | Self::Bytes(value)
        | Self::Rate(value)
        | Self::Share(value)
        | Self::Plain(value)) = self;
        value
    }
}

impl From<Sample> for Amount {
    fn from(sample: Sample) -> Self {
        Self::Seconds(sample.seconds)
    }
}

/// With three significant digits, or with all of a larger whole number.
fn rounded(value: f64) -> String {
    let decimals = [9.995, 99.95].iter().filter(|limit| value.abs() < **limit).count();
    format!("{value:.decimals$}")
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(seconds @ 1.0..) => write!(f, "{} s", rounded(seconds)),
            Self::Seconds(seconds) => write!(f, "{} ms", rounded(seconds * 1e3)),
            Self::Mebibytes(size) => write!(f, "{size:.0} MiB"),
            Self::Bytes(size @ 1e6..) => write!(f, "{} MB", rounded(size / 1e6)),
            Self::Bytes(size @ 1e4..) => write!(f, "{} kB", rounded(size / 1e3)),
            Self::Bytes(size) => write!(f, "{size:.0} B"),
            Self::Rate(rate) => write!(f, "{rate:.0} a second"),
            Self::Share(share) => write!(f, "{:.1}%", share * 100.0),
            Self::Plain(value) => write!(f, "{value:.3}"),
        }
    }
}

struct Comparison {
    name: String,
    theirs: Amount,
    /// Whether the ratio is theirs over ours.
    is_speedup: bool,
}

/// It bounds the ratio, or where there is none the amount.
#[derive(Clone, Copy)]
enum FigureTarget {
    AtLeast(f64),
    AtMost(f64),
    Under(Amount),
}

pub(crate) struct Figure {
    what: String,
    ours: Amount,
    comparison: Option<Comparison>,
    target: Option<FigureTarget>,
    /// Whether the README repeats it.
    pub is_headline: bool,
}

impl Figure {
    pub(crate) const HEAD: &str = "| What | Skillhold | Beside | Ratio | Target |\n|---|---|---|---|---|\n";

    pub(crate) fn new(what: impl Into<String>, ours: impl Into<Amount>) -> Self {
        Self { what: what.into(), ours: ours.into(), comparison: None, target: None, is_headline: false }
    }

    /// The ratio says how many times as fast we are.
    pub(crate) fn against(self, name: &str, theirs: impl Into<Amount>) -> Self {
        Self { comparison: Some(Comparison { name: name.into(), theirs: theirs.into(), is_speedup: true }), ..self }
    }

    /// The ratio is ours over theirs.
    pub(crate) fn beside(self, name: &str, theirs: impl Into<Amount>) -> Self {
        Self { comparison: Some(Comparison { name: name.into(), theirs: theirs.into(), is_speedup: false }), ..self }
    }

    pub(crate) fn at_least(self, ratio: f64) -> Self {
        Self { target: Some(FigureTarget::AtLeast(ratio)), ..self }
    }

    pub(crate) fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(FigureTarget::AtMost(ratio)), ..self }
    }

    /// For ten times the work, which is to take about ten times as long.
    pub(crate) fn in_line(self) -> Self {
        self.at_most(12.0)
    }

    pub(crate) fn under(self, amount: Amount) -> Self {
        Self { target: Some(FigureTarget::Under(amount)), ..self }
    }

    pub(crate) fn headline(self) -> Self {
        Self { is_headline: true, ..self }
    }

    fn ratio(&self) -> Option<f64> {
        let Comparison { theirs, is_speedup, .. } = self.comparison.as_ref()?;
        Some((self.ours.value() / theirs.value()).powi(if *is_speedup { -1 } else { 1 }))
    }

    pub(crate) fn is_missed(&self) -> bool {
        self.target.is_some_and(|target| match target {
            FigureTarget::AtLeast(least) => !self.ratio().is_some_and(|ratio| ratio >= least),
            FigureTarget::AtMost(most) => !self.ratio().is_some_and(|ratio| ratio <= most),
            FigureTarget::Under(amount) => self.ours.value() >= amount.value(),
        })
    }
}

/// A row under [`Figure::HEAD`].
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (beside, ratio) =
            self.comparison.as_ref().zip(self.ratio()).map_or_else(Default::default, |(it, ratio)| {
                let sense = if it.is_speedup { " as fast" } else { "" };
                (format!("{}: {}", it.name, it.theirs), format!("{}×{sense}", rounded(ratio)))
            });
        let target = self.target.map_or_else(String::new, |target| match target {
            FigureTarget::AtLeast(ratio) => format!("≥ {ratio}×"),
            FigureTarget::AtMost(ratio) => format!("≤ {ratio}×"),
            FigureTarget::Under(amount) => format!("< {amount}"),
        });
        let verdict = if self.is_missed() { ", **missed**" } else { "" };
        writeln!(f, "| {} | {} | {beside} | {ratio} | {target}{verdict} |", self.what, self.ours)
    }
}
