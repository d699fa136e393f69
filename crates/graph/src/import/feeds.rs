//! The large feeds, which come a record at a time and in any order.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rusqlite::params;
use skillhold_model::Result;

use super::{CatalogueRelease, GraphImport};
use crate::Catalogue;
use crate::cpe::Cpe;
use crate::database::Json;
use crate::records::{Advisory, Affected, Configuration, Criteria, Cve, PlatformCondition};
use crate::report::DropReason;

impl GraphImport {
    /// The newest record of a CVE counts. One that is rejected stays, so that an older feed cannot revive it.
    pub(crate) fn cve(&mut self, feed: Catalogue, mut cve: Cve) -> Result<()> {
        let word = feed.publisher().word;
        let modified = cve.modified.map_or(0, Timestamp::as_millisecond);
        self.info(feed, CatalogueRelease { version: None, updated: cve.modified }, false);
        let key = params![cve.id, word];
        if let Some(known) = self.one::<i64>("SELECT modified FROM cve WHERE id = ? AND feed = ?", key)? {
            self.dropped.count(feed, DropReason::Superseded);
            if known >= modified {
                return Ok(());
            }
            let row = self.one::<i64>("DELETE FROM cve WHERE id = ? AND feed = ? RETURNING row", key)?;
            self.run("DELETE FROM affects WHERE cve = ?", [row])?;
            self.run("DELETE FROM caused_by WHERE cve = ?", [row])?;
        }
        if cve.is_rejected {
            self.dropped.count(feed, DropReason::Retired);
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
        let node = |node: &PlatformCondition<Criteria>| {
            let leaves = node.leaves.iter().map(leaf).collect::<Result<_>>()?;
            Ok(PlatformCondition { operator: node.operator, negate: node.negate, leaves })
        };
        let nodes = all.nodes.iter().map(node).collect::<Result<_>>()?;
        Ok(Configuration { operator: all.operator, negate: all.negate, nodes })
    }

    /// The newest record of an advisory counts. Some mirrors give each ecosystem its own part of a record, so
    /// the packages of one ecosystem never replace another's.
    pub(crate) fn advisory(&mut self, advisory: &Advisory, affected: &[Affected]) -> Result<()> {
        let id = &advisory.id;
        let modified = advisory.modified.map_or(0, Timestamp::as_millisecond);
        self.info(Catalogue::Osv, CatalogueRelease { version: None, updated: advisory.modified }, false);
        let known =
            self.one::<Json<Advisory>>("SELECT record FROM advisory WHERE id = ?", [id])?.map(|Json(known)| known);
        // The same record again may add the origin, which an older graph lacks.
        let rank = |record: &Advisory| (record.modified, record.origin.is_some());
        let is_newest = known.as_ref().is_none_or(|known| rank(known) < rank(advisory));
        if is_newest {
            self.run("REPLACE INTO advisory VALUES (?, ?)", params![id, Json(advisory)])?;
            self.run("DELETE FROM alias WHERE advisory = ?", [id])?;
        }
        if is_newest && advisory.is_withdrawn {
            self.dropped.count(Catalogue::Osv, DropReason::Retired);
            return self.run("DELETE FROM affected WHERE advisory = ?", [id]);
        }
        for alias in advisory.aliases.iter().filter(|_| is_newest) {
            self.run("REPLACE INTO alias VALUES (?, ?)", [alias, id])?;
        }
        let is_live = is_newest || known.is_some_and(|known| !known.is_withdrawn);
        let mut replaces = !is_newest && affected.is_empty();
        for ecosystem in BTreeSet::from_iter(affected.iter().map(|one| one.ecosystem)) {
            let key = params![id, ecosystem.word()];
            let had = self.one::<i64>("SELECT modified FROM affected WHERE advisory = ? AND +ecosystem = ?", key)?;
            replaces |= had.is_some();
            if is_live && had < Some(modified) {
                self.run("DELETE FROM affected WHERE advisory = ? AND +ecosystem = ?", key)?;
                for one in affected.iter().filter(|one| one.ecosystem == ecosystem) {
                    let values = params![id, ecosystem.word(), one.name, modified, Json(one)];
                    self.run("INSERT INTO affected VALUES (?, ?, ?, ?, ?)", values)?;
                }
            }
        }
        self.dropped.add(Catalogue::Osv, DropReason::Superseded, replaces.into());
        Ok(())
    }
}
