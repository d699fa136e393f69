//! An advisory in OSV's format.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use skillhold_model::risk::{Ecosystem, Severity};

use super::{date, summary};
use crate::malware::MalwareOrigin;
use crate::package::PackageVersion;
use crate::records::{Advisory, Affected, RangeEvent};
use crate::report::{DropReason, Dropped};
use crate::{Catalogue, GraphId, IdKind};

/// The schema allows `null` for each of its lists.
type List<T> = Option<Vec<T>>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    id: String,
    modified: String,
    withdrawn: Option<IgnoredAny>,
    aliases: List<String>,
    summary: Option<String>,
    details: Option<String>,
    severity: List<Scored>,
    affected: List<OsvAffected>,
    /// Each database has its own keys here.
    database_specific: Value,
}

#[derive(Deserialize)]
struct Scored {
    score: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OsvAffected {
    package: OsvPackage,
    versions: List<String>,
    ranges: List<Range>,
    database_specific: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OsvPackage {
    ecosystem: String,
    name: String,
}

#[derive(Deserialize)]
struct Range {
    r#type: String,
    events: Vec<RangeEvent>,
}

pub(super) fn of(record: Record, dropped: &mut Dropped) -> Option<(Advisory, Vec<Affected>)> {
    let id = GraphId::new(&record.id)?;
    let said = |key| record.database_specific.get(key);
    let weaknesses = said("cwe_ids").and_then(Value::as_array).into_iter().flatten();
    let scores = record.severity.iter().flatten().filter_map(|scored| scored.score.parse::<cvss::Cvss>().ok());
    let scored = scores.map(|vector| Severity::of_cvss(vector.score())).max();
    let aliases = record.aliases.iter().flatten().filter_map(|alias| GraphId::new(alias));
    let mut advisory = Advisory {
        modified: date(&record.modified),
        is_withdrawn: record.withdrawn.is_some(),
        aliases: aliases.filter(|alias| alias.kind() <= IdKind::Cve).collect(),
        summary: summary(record.summary.as_deref().or(record.details.as_deref()).unwrap_or_default()),
        severity: said("severity").and_then(Value::as_str).and_then(|word| word.parse().ok()).or(scored),
        weaknesses: weaknesses.filter_map(|id| GraphId::of(IdKind::Weakness, id.as_str()?)).collect(),
        origin: None,
        id,
    };
    if advisory.is_malware() {
        advisory.origin =
            MalwareOrigin::told_by(&format!("{} {}", advisory.summary, record.details.unwrap_or_default()));
    }
    Some((advisory, record.affected.into_iter().flatten().filter_map(|entry| affected(entry, dropped)).collect()))
}

fn affected(entry: OsvAffected, dropped: &mut Dropped) -> Option<Affected> {
    let Some(ecosystem) = Ecosystem::named(&entry.package.ecosystem) else {
        dropped.count(Catalogue::Osv, DropReason::OtherEcosystem);
        return None;
    };
    let ordered =
        entry.ranges.into_iter().flatten().filter(|range| ["ECOSYSTEM", "SEMVER"].contains(&range.r#type.as_str()));
    let is_readable = |events: &Vec<RangeEvent>| {
        events.iter().all(|event| event.is_endless() || PackageVersion::lenient(ecosystem, event.version()).is_some())
    };
    let (ranges, unreadable): (Vec<_>, Vec<_>) = ordered.map(|range| range.events).partition(is_readable);
    dropped.add(Catalogue::Osv, DropReason::BadVersion, unreadable.len());
    let known =
        entry.database_specific.get("last_known_affected_version_range").and_then(Value::as_str).map(str::to_owned);
    let name = ecosystem.normalised(&entry.package.name);
    Some(Affected { ecosystem, name, versions: entry.versions.unwrap_or_default(), ranges, known })
}
