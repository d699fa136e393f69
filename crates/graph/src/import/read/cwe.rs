//! CWE's XML. Its namespace changes with each major version, so only local names count.

use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use skillhold_model::{Error, Result, err};

use super::{Meter, bad, date, summary, unreadable};
use crate::catalogue_data::{Advice, CatalogueData, Entity, EntityDetail, Relation};
use crate::import::CatalogueRelease;
use crate::report::DropReason;
use crate::{Catalogue, GraphId, GraphImport, IdKind};

/// The view in which every weakness has its place.
const RESEARCH_VIEW: &str = "1000";

fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    Some(unescaped(&tag.try_get_attribute(name).ok()??.value))
}

fn fault(error: quick_xml::Error) -> Error {
    match error {
        quick_xml::Error::Io(cause) => match cause.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
            Some(ours) => ours.clone(),
            None => unreadable(std::io::Error::other(cause)),
        },
        other => bad(other),
    }
}

#[derive(Default)]
struct CweParser {
    /// The names of the open elements, below the root.
    open: Vec<String>,
    text: String,
    weakness: Option<Entity>,
    advice: Advice,
    data: CatalogueData,
    malformed: usize,
}

/// Whether it is CWE's catalogue.
pub(super) fn read(import: &mut GraphImport, reader: impl BufRead, meter: &Meter) -> Result<bool> {
    let mut reader = Reader::from_reader(reader);
    let mut buffer = Vec::new();
    reader.config_mut().expand_empty_elements = true;
    let release = loop {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(root)) if root.local_name().as_ref() == "Weakness_Catalog" => {
                let updated = attribute(&root, "Date").as_deref().and_then(date);
                break CatalogueRelease { version: attribute(&root, "Version"), updated };
            }
            Ok(Event::Start(_) | Event::Eof) | Err(_) => return Ok(false),
            Ok(_) => {}
        }
    };
    let mut reading = CweParser::default();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(fault)? {
            Event::Start(tag) => reading.start(&tag),
            Event::Text(piece) => reading.text += &piece,
            Event::CData(piece) => reading.text += &piece,
            Event::GeneralRef(entity) => reading.text += &unescaped(&format!("&{};", &*entity)),
            Event::End(_) if reading.open.is_empty() => break,
            Event::End(_) => reading.end(),
            Event::Eof => return Err(bad("the XML ends inside an element")),
            _ => {}
        }
        if reading.open.len() < 2 && reading.text.trim().is_empty() {
            reading.text.clear();
            meter.next_record();
        }
    }
    // Reading on lets the archive check its sum.
    std::io::copy(reader.get_mut(), &mut std::io::sink()).map_err(unreadable)?;
    if reading.data.entities.is_empty() {
        return Err(err!(BadCatalogue, "it looks like a file of MITRE CWE, and has no weakness"));
    }
    import.dropped.add(Catalogue::Cwe, DropReason::Malformed, reading.malformed);
    import.put(Catalogue::Cwe, "cwe", release, &reading.data).map(|()| true)
}

impl CweParser {
    fn start(&mut self, tag: &BytesStart<'_>) {
        let name = tag.local_name().as_ref().to_owned();
        let get = |key| attribute(tag, key);
        let is = |key, value| get(key).as_deref() == Some(value);
        let mut claim = |relation, target: Option<String>| {
            if let Some((own, target)) = self.weakness.as_ref().zip(target) {
                self.data.claims.push((own.id.to_string(), relation, target));
            }
        };
        match name.as_str() {
            "Related_Weakness" if is("Nature", "ChildOf") && is("View_ID", RESEARCH_VIEW) => {
                claim(Relation::ChildOf, get("CWE_ID").map(|id| format!("CWE-{id}")));
            }
            "Related_Attack_Pattern" => {
                claim(Relation::DemonstratedBy, get("CAPEC_ID").map(|id| format!("CAPEC-{id}")))
            }
            "Weakness" if self.open == ["Weaknesses"] => {
                let id = get("ID").and_then(|id| GraphId::of(IdKind::Weakness, &format!("CWE-{id}")));
                let detail = EntityDetail { abstraction: get("Abstraction"), ..EntityDetail::default() };
                let name = summary(&get("Name").unwrap_or_default());
                let is_live = !is("Status", "Deprecated");
                self.weakness = id.map(|id| Entity { id, name, is_live, detail });
                self.malformed += usize::from(self.weakness.is_none());
            }
            _ => {}
        }
        if !self.open.iter().any(|outer| outer == "Description") {
            self.text.clear();
        }
        self.open.push(name);
    }

    fn end(&mut self) {
        // Within a paragraph the file has line breaks of its own.
        let text = || summary(&self.text.replace('\n', " ").replace('\0', "\n\n"));
        match (Vec::from_iter(self.open.iter().skip(1).map(String::as_str)).as_slice(), &mut self.weakness) {
            (["Weakness"], weakness) => self.data.entities.extend(weakness.take()),
            (["Weakness", "Description"], Some(weakness)) => weakness.detail.summary = text(),
            ([.., "Mitigation"], Some(weakness)) => {
                let advice = Some(std::mem::take(&mut self.advice)).filter(|advice| !advice.text.is_empty());
                weakness.detail.advice.extend(advice);
            }
            ([.., "Mitigation", "Phase"], _) => self.advice.phases.push(text()),
            ([.., "Mitigation", "Effectiveness"], _) => self.advice.effectiveness = Some(text()),
            ([.., "Mitigation", "Description"], _) => self.advice.text = text(),
            // A paragraph that leads into a list needs the list.
            ([.., "p"], _) if !self.text.trim_end().ends_with(':') => self.text.push('\0'),
            ([.., "li"], _) => self.text.push_str("; "),
            _ => {}
        }
        self.open.pop();
        if self.open.len() < 2 {
            self.text.clear();
        }
    }
}
