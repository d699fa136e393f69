//! The end of an import: one graph is built from the catalogues, counted, and put in place.

use rusqlite::params;
use skillhold_model::{Error, Result, err};

use super::{CatalogueRelease, GraphImport};
use crate::catalogue_data::{CatalogueData, Relation, ValidGraph};
use crate::database::{Json, failure};
use crate::report::DropReason;
use crate::{Catalogue, GraphReport, IdKind};

impl GraphImport {
    /// Applies the shape rules, and puts the new graph in the place of the old.
    pub fn finish(mut self) -> Result<GraphReport> {
        for (catalogue, part, release, data) in std::mem::take(&mut self.stix).into_catalogues(&mut self.dropped) {
            self.put(catalogue, &part, release, &data)?;
        }
        let mappings = std::mem::take(&mut self.mappings);
        if !mappings.claims.is_empty() {
            self.put(Catalogue::D3fend, "d3fend mappings", CatalogueRelease::default(), &mappings)?;
        }
        self.build_graph()?;
        self.count_feeds()?;
        let mut report = GraphReport { dropped: self.dropped.list(), ..std::mem::take(&mut self.report) };
        if report.catalogues.is_empty() {
            return Err(err!(BadCatalogue, "these files hold no record of any catalogue"));
        }
        report.catalogues.sort_by_key(|info| info.name);
        report.catalogues.iter_mut().for_each(|info| info.notice = info.name.publisher().notice.to_owned());
        self.run("REPLACE INTO report VALUES (1, ?)", [Json(&report)])?;
        self.run("COMMIT", [])?;
        self.database.close().map_err(|(_, cause)| failure(cause))?;
        fs_err::File::open(&self.staged.path)?.sync_all()?;
        fs_err::rename(&self.staged.path, &self.staged.destination)?;
        tracing::debug!(documents = report.documents, skipped = report.skipped.len(), "imported the risk graph");
        Ok(GraphReport { path: self.staged.destination.clone(), ..report })
    }

    fn build_graph(&mut self) -> Result<()> {
        let catalogues = self.database.prepare("SELECT sheet FROM sheet ORDER BY part").and_then(|mut statement| {
            statement.query_map([], |row| row.get(0).map(|Json(data)| data))?.collect::<Result<Vec<CatalogueData>, _>>()
        });
        let ValidGraph { nodes, edges } = ValidGraph::of(&catalogues.map_err(failure)?, &mut self.dropped);
        self.database.execute_batch("DELETE FROM node; DELETE FROM edge").map_err(failure)?;
        for (id, node) in &nodes {
            self.run("INSERT INTO node VALUES (?, ?)", params![id, node.name])?;
            self.run("REPLACE INTO detail VALUES (?, ?)", params![id, Json(&node.detail)])?;
            let label = match id.kind() {
                IdKind::Weakness => "cwe",
                IdKind::Pattern => "capec",
                IdKind::Technique if id.parent_technique().is_some() => "subtechnique",
                IdKind::Technique => "technique",
                IdKind::Tactic => "tactic",
                IdKind::Mitigation => "mitigation",
                IdKind::Detection => "detection",
                IdKind::Defence => "d3fend",
                IdKind::Advisory | IdKind::Cve => continue,
            };
            *self.report.nodes.entry(label.into()).or_default() += 1;
        }
        for (from, how, to) in &edges {
            self.run("INSERT INTO edge VALUES (?, ?, ?)", params![from, *how as u8, to])?;
            let label = match how {
                Relation::ChildOf if from.kind() == IdKind::Weakness => "cwe_parent",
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
        let is_live = if self.report.info(Catalogue::Cwe).is_some() { "cwe IN (SELECT id FROM node)" } else { "true" };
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
        unknown.into_iter().for_each(|(feed, count)| self.dropped.add(feed, DropReason::UnknownCwe, count));
        let named = |(label, count): &(&str, usize)| (*count > 0).then(|| ((*label).to_owned(), *count));
        self.report.nodes.extend(nodes.iter().filter_map(named));
        self.report.edges.extend(edges.iter().filter_map(named));
        Ok(())
    }
}
