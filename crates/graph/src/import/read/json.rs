//! JSON documents, in one pass and with their keys in any order. Long lists are taken a record at a time.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;

use serde::de::value::MapDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use skillhold_model::{Code, Error, Result};

use super::{Meter, bad, cve, d3fend, date, exploits, osv, unreadable};
use crate::import::CatalogueRelease;
use crate::records::Exploited;
use crate::report::DropReason;
use crate::{Catalogue, GraphId, GraphImport, IdKind};

/// The keys that a record of OSV or the CVE List is made from, and those that tell a format or its version.
#[rustfmt::skip]
const KEPT: [&str; 19] = [
    "@context", "affected", "aliases", "catalogVersion", "containers", "cveMetadata", "dataType", "database_specific",
    "dateReleased", "details", "head", "id", "modified", "resultsPerPage", "schema_version", "severity", "summary",
    "type", "withdrawn",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum List {
    /// NVD's or KEV's.
    Vulnerabilities,
    Stix,
    Mappings,
    Ontology,
    /// Whole records of OSV or the CVE List.
    Records,
}

/// The top-level values of a document, unparsed.
type Fields = BTreeMap<String, Box<RawValue>>;

struct Document<'a> {
    import: &'a mut GraphImport,
    meter: &'a Meter,
    fields: Fields,
    /// The catalogue that a record has shown it to be. CAPEC's STIX passes for ATT&CK's here.
    seen: Option<Catalogue>,
    malformed: usize,
    kev: Vec<(GraphId, Exploited)>,
    ontology: d3fend::Ontology,
    /// An error of ours, which serde can only carry as text.
    failure: Option<Error>,
}

/// Whether it is a catalogue. A fault is an error only in a document that has shown itself to be one.
pub(super) fn read(import: &mut GraphImport, reader: impl Read, meter: &Meter) -> Result<bool> {
    let mut parser = serde_json::Deserializer::from_reader(reader);
    let (fields, kev, ontology) = Default::default();
    let mut document = Document { import, meter, fields, seen: None, malformed: 0, kev, ontology, failure: None };
    let parsed = parser.deserialize_any(Part(&mut document, None)).and_then(|()| parser.end());
    let claimed = document.seen.or_else(|| claimed(&document.fields));
    match (document.failure.take(), parsed, claimed) {
        (Some(failure), ..) => Err(failure),
        (_, Err(cause), Some(_)) if cause.is_io() => Err(unreadable(cause.into())),
        (_, Err(cause), Some(_)) => Err(bad(cause)),
        // What cannot be unpacked is damaged whatever it is. What is too large may well be something else.
        (_, Err(cause), None) if cause.is_io() => {
            Some(unreadable(cause.into())).filter(|error| error.code != Code::LimitExceeded).map_or(Ok(false), Err)
        }
        (_, _, None) => Ok(false),
        (_, Ok(()), Some(catalogue)) => document.finish(catalogue).map(|()| true),
    }
}

fn text(fields: &Fields, key: &str) -> Option<String> {
    serde_json::from_str(fields.get(key)?.get()).ok()
}

/// The catalogue that its keys say it is.
fn claimed(fields: &Fields) -> Option<Catalogue> {
    let has = |key| fields.contains_key(key);
    let holds = |key, word| fields.get(key).is_some_and(|raw| raw.get().contains(word));
    let is_advisory = text(fields, "id").and_then(|id| GraphId::new(&id)).is_some_and(|id| id.kind() <= IdKind::Cve);
    let signs = [
        (Catalogue::Nvd, has("resultsPerPage")),
        (Catalogue::Kev, has("catalogVersion")),
        (Catalogue::Cve5, has("cveMetadata") || holds("dataType", "\"CVE_RECORD\"")),
        (Catalogue::Attack, holds("type", "\"bundle\"")),
        (Catalogue::D3fend, holds("head", "def_tech") || holds("@context", "d3fend.mitre.org")),
        (Catalogue::Osv, is_advisory && ["modified", "schema_version", "affected"].into_iter().any(has)),
    ];
    signs.into_iter().find_map(|(catalogue, is_there)| is_there.then_some(catalogue))
}

impl Document<'_> {
    /// Takes one record of a list. Returns its catalogue, unless it is malformed.
    fn take(&mut self, list: List, record: &str) -> Result<Option<Catalogue>> {
        let import = &mut *self.import;
        Ok(match list {
            List::Vulnerabilities => match cve::of_nvd(record, &mut import.dropped) {
                Some(cve) => import.cve(Catalogue::Nvd, cve).map(|()| Some(Catalogue::Nvd))?,
                None => exploits::of_kev(record).map(|entry| self.kev.push(entry)).and(Some(Catalogue::Kev)),
            },
            List::Stix => import.stix.add(record)?.then_some(Catalogue::Attack),
            List::Mappings => d3fend::map(&mut import.mappings, record).and(Some(Catalogue::D3fend)),
            List::Ontology => {
                let is_read = self.ontology.add(record).is_some();
                (is_read && (claimed(&self.fields).is_some() || !self.ontology.is_empty())).then_some(Catalogue::D3fend)
            }
            List::Records => serde_json::from_str(record).map_or(Ok(None), |fields| whole(import, &fields))?,
        })
    }

    fn finish(mut self, catalogue: Catalogue) -> Result<()> {
        if self.seen.is_none() && matches!(catalogue, Catalogue::Osv | Catalogue::Cve5) {
            self.seen = whole(self.import, &self.fields)?;
            // One bad record among an archive's thousands is dropped, as it would be from a list.
            self.import.dropped.add(catalogue, DropReason::Malformed, self.seen.is_none().into());
            return Ok(());
        }
        // A page of NVD's changes may well be empty.
        if self.seen.is_none() && (self.malformed > 0 || catalogue != Catalogue::Nvd) {
            let message = format!("it looks like a file of {catalogue}, and has no record that can be read");
            return Err(Error::new(Code::BadCatalogue, message).hint(super::FORMATS));
        }
        if self.seen == Some(Catalogue::D3fend) && !self.ontology.is_empty() {
            return self.import.put(catalogue, "d3fend ontology", self.ontology.release, &self.ontology.data);
        }
        self.import.dropped.add(catalogue, DropReason::Malformed, self.malformed);
        let updated = text(&self.fields, "dateReleased").as_deref().and_then(date);
        let release = CatalogueRelease { version: text(&self.fields, "catalogVersion"), updated };
        if self.kev.is_empty() { Ok(()) } else { self.import.kev(release, &self.kev) }
    }
}

/// Takes a record that is a document of its own.
fn whole(import: &mut GraphImport, fields: &Fields) -> Result<Option<Catalogue>> {
    fn parsed<'a, T: Deserialize<'a>>(fields: &'a Fields) -> Option<T> {
        let entries = fields.iter().map(|(key, raw)| (key.as_str(), &**raw));
        T::deserialize(MapDeserializer::<_, serde_json::Error>::new(entries)).ok()
    }
    let catalogue = claimed(fields);
    let dropped = &mut import.dropped;
    let taken = match catalogue {
        Some(Catalogue::Osv) => parsed(fields)
            .and_then(|record| osv::of(record, dropped))
            .map(|(advisory, affected)| import.advisory(&advisory, &affected)),
        Some(Catalogue::Cve5) => {
            parsed(fields).and_then(|record| cve::of_list(record, dropped)).map(|cve| import.cve(Catalogue::Cve5, cve))
        }
        _ => None,
    };
    Ok(taken.transpose()?.and(catalogue))
}

/// One long list, or with `None` the top of a document or the `results` of D3FEND's mappings.
struct Part<'a, 'd>(&'a mut Document<'d>, Option<List>);

impl<'de> DeserializeSeed<'de> for Part<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.1.is_some() { deserializer.deserialize_seq(self) } else { deserializer.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for Part<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.1.is_some() { "a list of records" } else { "an object" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "vulnerabilities" => map.next_value_seed(Part(self.0, Some(List::Vulnerabilities)))?,
                "objects" => map.next_value_seed(Part(self.0, Some(List::Stix)))?,
                "bindings" => map.next_value_seed(Part(self.0, Some(List::Mappings)))?,
                "@graph" => map.next_value_seed(Part(self.0, Some(List::Ontology)))?,
                "vulns" => map.next_value_seed(Part(self.0, Some(List::Records)))?,
                "results" => map.next_value_seed(Part(self.0, None))?,
                kept if KEPT.contains(&kept) => drop(self.0.fields.insert(key, map.next_value()?)),
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        let Self(document, list) = self;
        while let Some(record) = records.next_element::<Box<RawValue>>()? {
            document.meter.next_record();
            match document.take(list.unwrap_or(List::Records), record.get()) {
                Ok(Some(catalogue)) => document.seen = Some(catalogue),
                Ok(None) => document.malformed += 1,
                Err(failure) => return Err(de::Error::custom(document.failure.insert(failure))),
            }
        }
        Ok(())
    }
}
