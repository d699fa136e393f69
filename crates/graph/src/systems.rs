//! The systems specialist: the CVEs and advisories of an id, a platform or a package.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use skillhold_model::Result;
use skillhold_model::risk::Severity;

use crate::package::{PackageUrl, PackageVersion};
use crate::records::{Advisory, Affected, Criteria, Cve, CveWeakness, CvssScore, Epss, Exploited};
use crate::{Catalogue, Graph, GraphId, IdKind, Malware, MalwareExtent, QuerySubject};

#[derive(Debug, Clone, Serialize)]
pub struct Vulnerability {
    pub id: GraphId,
    pub summary: String,
    pub severity: Option<Severity>,
    pub scores: Vec<CvssScore>,
    pub weaknesses: Vec<CveWeakness>,
    pub published: Option<Timestamp>,
    pub modified: Option<Timestamp>,
    pub kev: Option<Exploited>,
    pub epss: Option<Epss>,
    /// The criteria by which the platform that was asked about is affected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub platforms: Vec<Criteria>,
    /// Whether that platform is affected only together with another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub conditional: bool,
    /// None where only KEV or EPSS knows it.
    #[serde(skip)]
    pub(crate) record: Option<(Catalogue, Cve<i64>)>,
}

/// One record of OSV.
#[derive(Debug, Clone, Serialize)]
pub struct AdvisorySummary {
    pub id: GraphId,
    /// The same for all the records of one flaw: its CVE, where it has one.
    pub flaw: GraphId,
    pub aliases: Vec<GraphId>,
    pub summary: String,
    pub severity: Option<Severity>,
    /// Its own, or else those of another record of the flaw.
    pub cwe: Vec<GraphId>,
    pub package: String,
    /// The first version after the one asked about that is clear of it.
    pub fixed: Option<String>,
    pub modified: Option<Timestamp>,
    pub malware: bool,
    /// For malware, how much of the package is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub malicious: Option<Malware>,
    /// The version is not known to be affected. It matches since no fix was recorded, or the package is malware.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub doubtful: bool,
}

#[derive(Debug, Default)]
pub(crate) struct FoundFlaws {
    pub vulnerabilities: Vec<Vulnerability>,
    pub advisories: Vec<AdvisorySummary>,
    /// The lowest version above the one asked about that every flaw with a fix is fixed in.
    pub upgrade: Option<String>,
    pub is_truncated: bool,
}

/// What each advisory of a package is about.
pub(crate) type Entries = BTreeMap<GraphId, Vec<Affected>>;

pub(crate) fn holds(entries: &[Affected], version: &PackageVersion) -> bool {
    entries.iter().any(|entry| entry.holds(version))
}

/// The lowest fix above `version` that is clear of each of `advisories`, but for those that nothing fixes.
fn first_clear<'a>(
    advisories: impl Iterator<Item = &'a [Affected]> + Clone,
    version: Option<&PackageVersion>,
) -> Option<PackageVersion> {
    let fixes = advisories.clone().flatten().flat_map(Affected::fixes).filter(|fix| Some(fix) > version);
    let fixable = advisories.filter(|entries| entries.iter().flat_map(Affected::fixes).any(|fix| Some(&fix) > version));
    let is_clear = |fix: &PackageVersion| !fixable.clone().any(|entries| holds(entries, fix));
    let mut fixes = BTreeSet::from_iter(fixes).into_iter();
    if version.is_some() { fixes.find(is_clear) } else { fixes.next_back() }
}

impl FoundFlaws {
    pub(crate) fn rows(&self) -> usize {
        self.vulnerabilities.len().max(self.advisories.len())
    }

    /// Puts the gravest first, and keeps `limit` flaws.
    fn keep_gravest(&mut self, limit: usize) {
        self.vulnerabilities.sort_by_cached_key(|one| {
            let chance = one.epss.map_or(0, |epss| (epss.probability * 1e5) as u32);
            Reverse((one.kev.is_some(), one.severity, chance, one.id.clone()))
        });
        let mut gravest = BTreeMap::new();
        for AdvisorySummary { flaw, severity, .. } in &self.advisories {
            gravest.entry(flaw.clone()).and_modify(|known| *known = *severity.max(known)).or_insert(*severity);
        }
        self.advisories
            .sort_by_cached_key(|one| (Reverse(gravest.get(&one.flaw).copied()), one.flaw.clone(), one.id.clone()));
        // A flaw is kept or left out with all its records.
        let mut flaws = Vec::from_iter(self.advisories.iter().map(|one| one.flaw.clone()));
        flaws.dedup();
        let left_out = BTreeSet::from_iter(flaws.into_iter().skip(limit));
        self.advisories.retain(|one| !left_out.contains(&one.flaw));
        if !left_out.is_empty() {
            self.vulnerabilities.retain(|one| self.advisories.iter().any(|kept| kept.flaw == one.id));
        }
        self.is_truncated = !left_out.is_empty() || self.vulnerabilities.len() > limit;
        self.vulnerabilities.truncate(limit);
    }
}

impl Graph {
    /// The gravest `limit` of the subject's vulnerabilities.
    pub(crate) fn look_up(&self, subject: &QuerySubject, limit: usize) -> Result<FoundFlaws> {
        let mut found = FoundFlaws::default();
        match subject {
            QuerySubject::Id(id) if id.kind() <= IdKind::Cve => {
                found.advisories = self.advisories_of(id)?;
                found.vulnerabilities.extend(self.vulnerability(id)?);
            }
            QuerySubject::Id(_) => {}
            QuerySubject::Criteria(id) => found.vulnerabilities = self.affecting_any(self.criteria_named(id)?)?,
            QuerySubject::Platform(cpe) => {
                let mut criteria = self.criteria_of(cpe.product())?;
                criteria.retain(|(_, criteria)| cpe.meets(criteria));
                found.vulnerabilities = self.affecting_any(criteria)?;
            }
            QuerySubject::Package(package) => found = self.of_package(package)?,
        }
        let aliases =
            found.advisories.iter().flat_map(|advisory| &advisory.aliases).filter(|id| id.kind() == IdKind::Cve);
        if found.vulnerabilities.is_empty() {
            for id in BTreeSet::from_iter(aliases) {
                found.vulnerabilities.extend(self.vulnerability(id)?);
            }
        }
        found.keep_gravest(limit);
        Ok(found)
    }

    /// The live advisories that have `id` as their own or as an alias.
    fn advisories_named(&self, id: &GraphId) -> Result<Vec<Advisory>> {
        let own = self.advisory(id)?.filter(|advisory| !advisory.is_withdrawn);
        Ok(own.into_iter().chain(self.aliasing(id)?).collect())
    }

    fn advisories_of(&self, id: &GraphId) -> Result<Vec<AdvisorySummary>> {
        let mut all = Vec::new();
        for advisory in self.advisories_named(id)? {
            // Each package has its own versions, and so its own fix.
            let mut entries = self.affected_by(&advisory.id)?;
            entries.sort_by(|a, b| (a.ecosystem, &a.name).cmp(&(b.ecosystem, &b.name)));
            let packages = entries.chunk_by(|a, b| (a.ecosystem, &a.name) == (b.ecosystem, &b.name));
            for entries in packages.chain(entries.is_empty().then_some(&[][..])) {
                all.push(self.advised(advisory.clone(), entries, None)?);
            }
        }
        Ok(all)
    }

    /// Categories and retired ids appear in records, and are no weaknesses.
    fn is_weakness(&self, id: &GraphId) -> Result<bool> {
        Ok(!self.has(Catalogue::Cwe) || self.name(id)?.is_some())
    }

    fn vulnerability(&self, id: &GraphId) -> Result<Option<Vulnerability>> {
        let record = self.cve(id)?;
        let kev = self.exploited(id)?;
        let epss = self.epss(id)?;
        let cve = record.as_ref().map(|(_, cve)| cve);
        if cve.map_or(kev.is_none() && epss.is_none(), |cve| cve.is_rejected) {
            return Ok(None);
        }
        let mut weaknesses = Vec::new();
        for cause in cve.iter().flat_map(|cve| &cve.causes) {
            weaknesses.extend(self.is_weakness(&cause.id)?.then(|| cause.clone()));
        }
        Ok(Some(Vulnerability {
            id: id.clone(),
            summary: cve.map(|cve| &cve.summary).or(kev.as_ref().map(|kev| &kev.name)).cloned().unwrap_or_default(),
            severity: cve.and_then(Cve::severity),
            scores: cve.map(|cve| cve.scores.clone()).unwrap_or_default(),
            published: cve.and_then(|cve| cve.published),
            modified: cve.and_then(|cve| cve.modified),
            weaknesses,
            kev,
            epss,
            platforms: Vec::new(),
            conditional: false,
            record,
        }))
    }

    fn affecting_any(&self, criteria: Vec<(i64, Criteria)>) -> Result<Vec<Vulnerability>> {
        let criteria = BTreeMap::from_iter(criteria);
        let mut ids = BTreeSet::new();
        let mut found = Vec::new();
        for row in criteria.keys() {
            ids.extend(self.affecting(*row)?);
        }
        for id in &ids {
            let Some(one) = self.vulnerability(id)? else { continue };
            let affected = one.record.iter().flat_map(|(_, cve)| cve.affected());
            let met = Vec::from_iter(affected.filter(|(row, _)| criteria.contains_key(row)));
            let conditional = met.iter().all(|(_, is_joint)| *is_joint);
            let rows = BTreeSet::from_iter(met.into_iter().map(|(row, _)| *row));
            let platforms = rows.iter().filter_map(|row| criteria.get(row).cloned()).collect();
            found.push(Vulnerability { platforms, conditional, ..one });
        }
        Ok(found)
    }

    pub(crate) fn entries(&self, package: &PackageUrl) -> Result<Entries> {
        let mut entries = Entries::new();
        for (id, entry) in self.affected(package.ecosystem, &package.name)? {
            entries.entry(id).or_default().push(entry);
        }
        Ok(entries)
    }

    fn of_package(&self, package: &PackageUrl) -> Result<FoundFlaws> {
        let all = self.entries(package)?;
        let version = package.version.as_ref();
        let mut found = FoundFlaws::default();
        let malware = self.malware(package.ecosystem, &package.name)?;
        let is_all_malware = malware.is_some_and(|malware| malware.extent == MalwareExtent::Package);
        for (id, entries) in &all {
            let is_held = version.is_none_or(|version| holds(entries, version));
            if (is_held || is_all_malware)
                && let Some(advisory) = self.advisory(id)?.filter(|advisory| is_held || advisory.is_malware())
            {
                found.advisories.push(self.advised(advisory, entries, version)?);
            }
        }
        let is_fixable = found.advisories.iter().any(|advisory| advisory.fixed.is_some());
        found.upgrade =
            first_clear(all.values().map(Vec::as_slice), version).filter(|_| is_fixable).map(|fix| fix.to_string());
        Ok(found)
    }

    /// PYSEC has no CWE and no severity, so those come from the flaw's other records, or from its CVE.
    pub(crate) fn advised(
        &self,
        advisory: Advisory,
        entries: &[Affected],
        version: Option<&PackageVersion>,
    ) -> Result<AdvisorySummary> {
        let mut related = self.aliasing(&advisory.id)?;
        for alias in &advisory.aliases {
            related.extend(self.advisories_named(alias)?);
        }
        related.retain(|other| other.id != advisory.id);
        let records = || [&advisory].into_iter().chain(&related);
        let own_cve = advisory.aliases.iter().filter(|id| id.kind() == IdKind::Cve).min();
        let names = records().flat_map(|record| record.aliases.iter().chain([&record.id]));
        let flaw = own_cve.or(names.min_by_key(|id| (id.kind() != IdKind::Cve, *id))).unwrap_or(&advisory.id).clone();
        let cve = self.vulnerability(&flaw)?;
        let mut cwe = Vec::new();
        for id in records().map(|record| &record.weaknesses).find(|ids| !ids.is_empty()).into_iter().flatten() {
            cwe.extend(self.is_weakness(id)?.then(|| id.clone()));
        }
        if cwe.is_empty() {
            cwe.extend(cve.iter().flat_map(|cve| &cve.weaknesses).map(|cause| cause.id.clone()));
        }
        let is_doubtful =
            |version| entries.iter().filter(|entry| entry.holds(version)).all(|entry| entry.is_doubtful(version));
        let malware = advisory.is_malware();
        let malicious = entries.first().filter(|_| malware).map(|entry| self.malware(entry.ecosystem, &entry.name));
        let rated = records().find_map(|record| record.severity);
        Ok(AdvisorySummary {
            flaw,
            severity: if malware { Some(Severity::Critical) } else { rated.or(cve.and_then(|cve| cve.severity)) },
            cwe,
            package: entries.first().map(|entry| entry.ecosystem.url(&entry.name, None)).unwrap_or_default(),
            fixed: first_clear([entries].into_iter(), version).map(|fix| fix.to_string()),
            malware,
            malicious: malicious.transpose()?.flatten(),
            doubtful: version.is_some_and(is_doubtful),
            modified: advisory.modified,
            id: advisory.id,
            aliases: advisory.aliases,
            summary: advisory.summary,
        })
    }
}
