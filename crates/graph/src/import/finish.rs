//! The end of an import: one graph is woven of the sheets, counted, and put in place.

use rusqlite::params;
use skillhold_model::{Code, Error, Result};

use super::{Import, Issue};
use crate::database::{Json, failure};
use crate::report::Why;
use crate::sheet::{Relation, Sheet, Weave};
use crate::{Catalogue, Kind, Report};

impl Import {
    /// Applies the shape rules, and puts the new graph in the place of the old.
    pub fn finish(mut self) -> Result<Report> {
        for (catalogue, part, issue, sheet) in std::mem::take(&mut self.stix).into_sheets(&mut self.dropped) {
            self.sheet(catalogue, &part, issue, &sheet)?;
        }
        let mappings = std::mem::take(&mut self.mappings);
        if !mappings.claims.is_empty() {
            self.sheet(Catalogue::D3fend, "d3fend mappings", Issue::default(), &mappings)?;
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
