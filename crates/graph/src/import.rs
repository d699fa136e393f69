//! Builds the next graph beside the one in use, and swaps it in whole.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};
use skillhold_model::{Code, Error, Result};
use skillhold_store::disk::{self, Guard};

use crate::cpe::Cpe;
use crate::database::{Graph, Json, SCHEMA, failure};
use crate::read::stix;
use crate::records::{Advisory, Affected, Condition, Configuration, Criteria, Cve, Epss, Exploited};
use crate::report::{Dropped, Why};
use crate::sheet::{Relation, Sheet, Weave};
use crate::{Catalogue, Edition, Id, Kind, Report};

/// What a server said of a download, to ask it next time whether that has changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Validators {
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    pub fetched: Option<Timestamp>,
}

/// A catalogue's version and date.
pub(crate) type Issue = (Option<String>, Option<Timestamp>);

#[derive(Debug)]
pub struct Import {
    database: Connection,
    staged: Staged,
    pub(crate) report: Report,
    pub(crate) dropped: Dropped,
    /// A relationship may be in another file than its ends, so these wait for the last one.
    pub(crate) stix: stix::Objects,
    pub(crate) mappings: Sheet,
    /// The date of each snapshot that this import has taken.
    taken: BTreeMap<(Catalogue, String), Option<Timestamp>>,
}

/// The file that is being built. Its name is fixed, so what a kill leaves is overwritten by the next import.
#[derive(Debug)]
struct Staged {
    path: PathBuf,
    destination: PathBuf,
    _lock: Guard,
}

impl Drop for Staged {
    fn drop(&mut self) {
        fs_err::remove_file(&self.path).ok();
    }
}

impl Import {
    /// Starts from the graph in `cache`, or with `fresh` from nothing.
    pub fn begin(cache: &Path, fresh: bool, on_wait: impl FnOnce()) -> Result<Self> {
        let destination = Graph::path(cache);
        disk::create_cache_dirs(destination.parent().unwrap_or(cache))?;
        let _lock = Guard::exclusive(&destination.with_extension("lock"), on_wait)?;
        let staged = Staged { path: destination.with_extension("new"), destination, _lock };
        disk::if_present(fs_err::remove_file(&staged.path))?;
        let old = if fresh { None } else { Graph::open(cache)? };
        if old.is_some() {
            fs_err::copy(&staged.destination, &staged.path)?;
        }
        let database = Connection::open(&staged.path).map_err(failure)?;
        // Until the swap nothing needs to survive a crash.
        let settings = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536; BEGIN;";
        database.execute_batch(&format!("{settings} {SCHEMA}")).map_err(failure)?;
        database.set_prepared_statement_cache_capacity(32);
        let report =
            Report { catalogues: old.map(|old| old.report.catalogues).unwrap_or_default(), ..Report::default() };
        let (dropped, stix, mappings, taken) = Default::default();
        Ok(Self { database, staged, report, dropped, stix, mappings, taken })
    }

    pub(crate) fn scratch(&self) -> &Path {
        self.staged.path.parent().unwrap_or(&self.staged.path)
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        self.database.prepare_cached(sql).and_then(|mut statement| statement.execute(values)).map(drop).map_err(failure)
    }

    fn one<T: rusqlite::types::FromSql>(&self, sql: &str, values: impl Params) -> Result<Option<T>> {
        let found =
            self.database.prepare_cached(sql).and_then(|mut statement| statement.query_row(values, |row| row.get(0)));
        found.optional().map_err(failure)
    }

    pub fn validators(&self, url: &str) -> Result<Validators> {
        Ok(self.one("SELECT said FROM download WHERE url = ?", [url])?.map(|Json(said)| said).unwrap_or_default())
    }

    pub fn remember(&self, url: &str, said: &Validators) -> Result<()> {
        self.run("REPLACE INTO download VALUES (?, ?)", params![url, Json(said)])
    }

    /// Files may replace what was downloaded, and then "not modified" says nothing of the graph.
    pub(crate) fn forget_downloads(&self) -> Result<()> {
        self.run("DELETE FROM download", [])
    }

    /// Whether it has read anything.
    pub fn has_news(&self) -> bool {
        self.report.documents > 0
    }

    fn edition(&mut self, name: Catalogue, (version, updated): Issue, is_snapshot: bool) {
        let old = self.report.catalogues.iter().position(|edition| edition.name == name);
        let old = old.map(|at| self.report.catalogues.swap_remove(at));
        let (old_version, old_date) = old.map(|old| (old.version, old.updated)).unwrap_or_default();
        let updated = if is_snapshot { updated.or(old_date) } else { updated.max(old_date) };
        self.report.catalogues.push(Edition { name, version: version.or(old_version), updated, notice: String::new() });
    }

    /// A snapshot replaces the `part` that the graph had. An older one does not.
    fn takes(&mut self, catalogue: Catalogue, part: &str, issue: Issue) -> bool {
        let key = (catalogue, part.to_owned());
        // The others come in parts, each with a date of its own.
        let is_whole = ![Catalogue::Attack, Catalogue::D3fend].contains(&catalogue) && issue.1.is_some();
        let known = self.report.edition(catalogue).filter(|_| is_whole).map(|edition| &edition.updated);
        if self.taken.get(&key).max(known).is_some_and(|newest| *newest > issue.1) {
            self.dropped.count(catalogue, Why::Superseded);
            return false;
        }
        let is_first = !self.taken.keys().any(|(other, _)| *other == catalogue);
        self.taken.insert(key, issue.1);
        self.edition(catalogue, issue, is_first);
        true
    }

    pub(crate) fn sheet(&mut self, catalogue: Catalogue, part: &str, issue: Issue, sheet: &Sheet) -> Result<()> {
        if !self.takes(catalogue, part, issue) {
            return Ok(());
        }
        self.run("REPLACE INTO sheet VALUES (?, ?)", params![part, Json(sheet)])
    }

    pub(crate) fn kev(&mut self, issue: Issue, entries: &[(Id, Exploited)]) -> Result<()> {
        if !self.takes(Catalogue::Kev, "kev", issue) {
            return Ok(());
        }
        self.run("DELETE FROM kev", [])?;
        entries.iter().try_for_each(|(id, entry)| self.run("REPLACE INTO kev VALUES (?, ?)", params![id, Json(entry)]))
    }

    /// Whether to go on with its scores. Those of two models cannot be compared, so all of the old ones go.
    pub(crate) fn begin_epss(&mut self, issue: Issue) -> Result<bool> {
        Ok(self.takes(Catalogue::Epss, "epss", issue) && self.run("DELETE FROM epss", []).map(|()| true)?)
    }

    pub(crate) fn epss(&mut self, id: &Id, epss: Epss) -> Result<()> {
        self.run("REPLACE INTO epss VALUES (?, ?, ?)", params![id, epss.probability, epss.percentile])
    }

    /// The newest record of a CVE counts. One that is rejected stays, so that an older feed cannot revive it.
    pub(crate) fn cve(&mut self, feed: Catalogue, mut cve: Cve) -> Result<()> {
        let (word, modified) = (feed.publisher().word, cve.modified.map_or(0, Timestamp::as_millisecond));
        self.edition(feed, (None, cve.modified), false);
        let key = params![cve.id, word];
        if let Some(known) = self.one::<i64>("SELECT modified FROM cve WHERE id = ? AND feed = ?", key)? {
            self.dropped.count(feed, Why::Superseded);
            if known >= modified {
                return Ok(());
            }
            let row = self.one::<i64>("DELETE FROM cve WHERE id = ? AND feed = ? RETURNING row", key)?;
            self.run("DELETE FROM affects WHERE cve = ?", [row])?;
            self.run("DELETE FROM caused_by WHERE cve = ?", [row])?;
        }
        if cve.is_rejected {
            self.dropped.count(feed, Why::Retired);
            (cve.configurations, cve.causes) = Default::default();
        }
        let configurations = cve.configurations.iter().map(|all| self.numbered(all)).collect::<Result<_>>()?;
        let Cve { id, source, published, modified: date, is_rejected, summary, scores, causes, .. } = cve;
        let cve = Cve { id, source, published, modified: date, is_rejected, summary, scores, causes, configurations };
        let values = params![cve.id, word, modified, !is_rejected, !cve.configurations.is_empty(), Json(&cve)];
        self.run("INSERT INTO cve VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)?;
        let row = self.database.last_insert_rowid();
        for criteria in BTreeSet::from_iter(cve.affected().map(|(criteria, _)| *criteria)) {
            self.run("INSERT INTO affects VALUES (?, ?)", [row, criteria])?;
        }
        cve.causes.iter().try_for_each(|cause| self.run("INSERT INTO caused_by VALUES (?, ?)", params![row, cause.id]))
    }

    fn numbered(&self, all: &Configuration<Criteria>) -> Result<Configuration<i64>> {
        let leaf = |(criteria, is_vulnerable): &(Criteria, bool)| {
            let id = criteria.match_criteria_id.to_uppercase();
            if let Some(row) = self.one("SELECT row FROM criteria WHERE id = ?", [&id])? {
                return Ok((row, *is_vulnerable));
            }
            let cpe = Cpe::parse(&criteria.criteria).ok();
            let product = cpe.as_ref().map_or("", Cpe::product);
            self.run("INSERT INTO criteria VALUES (NULL, ?, ?, ?)", params![id, product, Json(criteria)])?;
            Ok((self.database.last_insert_rowid(), *is_vulnerable))
        };
        let node = |Condition { operator, negate, leaves }: &Condition<Criteria>| {
            Ok(Condition {
                operator: *operator,
                negate: *negate,
                leaves: leaves.iter().map(leaf).collect::<Result<_>>()?,
            })
        };
        Ok(Configuration {
            operator: all.operator,
            negate: all.negate,
            nodes: all.nodes.iter().map(node).collect::<Result<_>>()?,
        })
    }

    /// The newest record of an advisory counts. Some mirrors give each ecosystem its own part of a record, so
    /// the packages of one ecosystem never replace another's.
    pub(crate) fn advisory(&mut self, advisory: &Advisory, affected: &[Affected]) -> Result<()> {
        let (id, modified) = (&advisory.id, advisory.modified.map_or(0, Timestamp::as_millisecond));
        self.edition(Catalogue::Osv, (None, advisory.modified), false);
        let known =
            self.one::<Json<Advisory>>("SELECT record FROM advisory WHERE id = ?", [id])?.map(|Json(known)| known);
        let is_newest = known.as_ref().is_none_or(|known| known.modified < advisory.modified);
        if is_newest {
            self.run("REPLACE INTO advisory VALUES (?, ?)", params![id, Json(advisory)])?;
            self.run("DELETE FROM alias WHERE advisory = ?", [id])?;
        }
        if is_newest && advisory.is_withdrawn {
            self.dropped.count(Catalogue::Osv, Why::Retired);
            return self.run("DELETE FROM affected WHERE advisory = ?", [id]);
        }
        for alias in advisory.aliases.iter().filter(|_| is_newest) {
            self.run("REPLACE INTO alias VALUES (?, ?)", [alias, id])?;
        }
        let (is_live, mut replaces) =
            (is_newest || known.as_ref().is_some_and(|known| !known.is_withdrawn), !is_newest && affected.is_empty());
        for ecosystem in BTreeSet::from_iter(affected.iter().map(|one| one.ecosystem)) {
            let key = params![id, ecosystem.word()];
            let had = self.one::<i64>("SELECT modified FROM affected WHERE advisory = ? AND +ecosystem = ?", key)?;
            replaces |= had.is_some();
            if is_live && had < Some(modified) {
                self.run("DELETE FROM affected WHERE advisory = ? AND +ecosystem = ?", key)?;
                for one in affected.iter().filter(|one| one.ecosystem == ecosystem) {
                    self.run(
                        "INSERT INTO affected VALUES (?, ?, ?, ?, ?)",
                        params![id, ecosystem.word(), one.name, modified, Json(one)],
                    )?;
                }
            }
        }
        self.dropped.add(Catalogue::Osv, Why::Superseded, replaces.into());
        Ok(())
    }

    /// Applies the shape rules, and puts the new graph in the place of the old.
    pub fn finish(mut self) -> Result<Report> {
        for (catalogue, part, issue, sheet) in std::mem::take(&mut self.stix).into_sheets(&mut self.dropped) {
            self.sheet(catalogue, &part, issue, &sheet)?;
        }
        let mappings = std::mem::take(&mut self.mappings);
        if !mappings.claims.is_empty() {
            self.sheet(Catalogue::D3fend, "d3fend mappings", (None, None), &mappings)?;
        }
        self.weave()?;
        self.count_feeds()?;
        let mut report = Report { dropped: self.dropped.list(), ..std::mem::take(&mut self.report) };
        if report.catalogues.is_empty() {
            return Err(Error::new(Code::BadCatalogue, "these files hold no record of any catalogue"));
        }
        report.catalogues.sort_by_key(|edition| edition.name);
        report.catalogues.iter_mut().for_each(|edition| edition.notice = edition.name.publisher().notice.to_owned());
        self.run("REPLACE INTO report VALUES (1, ?)", [Json(&report)])?;
        self.run("COMMIT", [])?;
        self.database.close().map_err(|(_, cause)| failure(cause))?;
        fs_err::File::open(&self.staged.path)?.sync_all()?;
        fs_err::rename(&self.staged.path, &self.staged.destination)?;
        Ok(Report { path: self.staged.destination.clone(), ..report })
    }

    fn weave(&mut self) -> Result<()> {
        let sheets = self.database.prepare("SELECT sheet FROM sheet ORDER BY part").and_then(|mut statement| {
            statement.query_map([], |row| row.get(0).map(|Json(sheet)| sheet))?.collect::<Result<Vec<Sheet>, _>>()
        });
        let Weave { nodes, edges } = Weave::of(&sheets.map_err(failure)?, &mut self.dropped);
        self.database.execute_batch("DELETE FROM node; DELETE FROM edge").map_err(failure)?;
        for (id, node) in &nodes {
            self.run("INSERT INTO node VALUES (?, ?)", params![id, node.name])?;
            self.run("REPLACE INTO detail VALUES (?, ?)", params![id, Json(&node.detail)])?;
            let label = match id.kind() {
                Kind::Weakness => "cwe",
                Kind::Pattern => "capec",
                Kind::Technique if id.parent_technique().is_some() => "subtechnique",
                Kind::Technique => "technique",
                Kind::Tactic => "tactic",
                Kind::Mitigation => "mitigation",
                Kind::Detection => "detection",
                Kind::Defence => "d3fend",
                Kind::Advisory | Kind::Cve => continue,
            };
            *self.report.nodes.entry(label.into()).or_default() += 1;
        }
        for (from, how, to) in &edges {
            self.run("INSERT INTO edge VALUES (?, ?, ?)", params![from, *how as u8, to])?;
            let label = match how {
                Relation::ChildOf if from.kind() == Kind::Weakness => "cwe_parent",
                Relation::ChildOf => "capec_parent",
                Relation::DemonstratedBy => "cwe_capec",
                Relation::Implements => "capec_attack",
                Relation::ImplementsSuccessor => "capec_attack_successor",
                Relation::SubtechniqueOf => "subtechnique_parent",
                Relation::PartOf => "attack_tactic",
                Relation::MitigatedBy => "attack_mitigation",
                Relation::DetectedBy => "attack_detection",
                Relation::DefendedBy => "attack_d3fend",
                Relation::RevokedBy => "revoked_by",
            };
            *self.report.edges.entry(label.into()).or_default() += 1;
        }
        Ok(())
    }

    fn count_feeds(&mut self) -> Result<()> {
        let is_live =
            if self.report.edition(Catalogue::Cwe).is_some() { "cwe IN (SELECT id FROM node)" } else { "true" };
        let count = |from: &str| {
            Ok::<_, Error>(self.one::<u32>(&format!("SELECT count(*) FROM {from}"), [])?.unwrap_or(0) as usize)
        };
        let causes =
            |feed, test| format!("caused_by WHERE cve IN (SELECT row FROM cve WHERE feed = '{feed}') AND {test}");
        let advisories =
            |ecosystem| format!("(SELECT DISTINCT advisory FROM affected WHERE ecosystem = '{ecosystem}')");
        let nodes = [
            ("cve", count("cve WHERE feed = 'nvd' AND is_live")?),
            ("cve_with_configurations", count("cve WHERE has_configurations")?),
            ("criteria", count("criteria")?),
            ("cve5", count("cve WHERE feed = 'cve5' AND is_live")?),
            ("kev", count("kev")?),
            ("epss", count("epss")?),
            ("osv_pypi", count(&advisories("pypi"))?),
            ("osv_npm", count(&advisories("npm"))?),
        ];
        let edges = [
            ("cve_cwe", count(&causes("nvd", is_live))?),
            ("cve5_cwe", count(&causes("cve5", is_live))?),
            ("cve_criteria", count("affects")?),
        ];
        let is_dead = format!("NOT {is_live}");
        let unknown =
            [(Catalogue::Nvd, count(&causes("nvd", &is_dead))?), (Catalogue::Cve5, count(&causes("cve5", &is_dead))?)];
        unknown.into_iter().for_each(|(feed, count)| self.dropped.add(feed, Why::UnknownCwe, count));
        let named = |(label, count): &(&str, usize)| (*count > 0).then(|| ((*label).to_owned(), *count));
        self.report.nodes.extend(nodes.iter().filter_map(named));
        self.report.edges.extend(edges.iter().filter_map(named));
        Ok(())
    }
}
