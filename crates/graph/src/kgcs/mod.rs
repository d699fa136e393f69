//! KGCS's request document, and answers in KGCS's own `data` shapes.

mod data;

use serde::Deserialize;
use skillhold_model::envelope::{Envelope, Uuid};
use skillhold_model::{Code, Error, Result, json};

pub use self::data::KgcsData;
use crate::cpe::Cpe;
use crate::specialists::TraversalRules;
use crate::{Graph, GraphId, GraphQuery, IdKind, QueryIntent, QuerySubject};

/// No specialist makes more than three, so this cuts nothing.
const USUAL_HOPS: usize = 4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: String,
    correlation_id: Uuid,
    /// KGCS routes on the intent alone.
    #[serde(rename = "agent")]
    _agent: KgcsAgent,
    intent: QueryIntent,
    payload: Payload,
    #[serde(default)]
    constraints: Constraints,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum KgcsAgent {
    Master,
    Systems,
    Offensive,
    Defensive,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Payload {
    match_criteria_id: Option<String>,
    cpe_name: Option<String>,
    cpe: Option<String>,
    cve_id: Option<String>,
    cwe_id: Option<String>,
    attack_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Constraints {
    max_hops: Option<usize>,
    /// The graph has no extension to allow.
    #[serde(rename = "allow_extensions")]
    _allow_extensions: Option<bool>,
}

#[derive(Debug)]
pub struct KgcsRequest {
    id: Uuid,
    intent: QueryIntent,
    subject: QuerySubject,
    reach: usize,
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(Code::Usage, message)
}

impl KgcsRequest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let Document { version, correlation_id: id, intent, payload, constraints, .. } =
            json::parse(bytes, Code::Usage)?;
        let reach = constraints.max_hops.unwrap_or(USUAL_HOPS);
        if version != "1.0" {
            return Err(refusal(format!("the request's `version` must be \"1.0\", and is \"{version}\"")));
        } else if !(1..=10).contains(&reach) {
            return Err(refusal("`max_hops` must be from 1 to 10"));
        }
        Ok(Self { id, intent, subject: payload.subject(intent)?, reach })
    }

    /// The id to answer with, even where the rest of the request is wrong.
    pub fn correlation_id(bytes: &[u8]) -> Uuid {
        #[derive(Deserialize)]
        struct Correlated {
            correlation_id: Uuid,
        }
        json::parse::<Correlated>(bytes, Code::Usage).map_or_else(|_| Uuid::new_v4(), |found| found.correlation_id)
    }
}

impl Payload {
    /// The first of the keys that the intent takes, in KGCS's order.
    fn subject(self, intent: QueryIntent) -> Result<QuerySubject> {
        let id = |key, kind, text: Option<String>| {
            text.map(|text| {
                GraphId::of(kind, &text).map(QuerySubject::Id).ok_or_else(|| refusal(format!("`{text}` is no `{key}`")))
            })
        };
        let platform = |text: String| Ok(QuerySubject::Platform(Cpe::parse(&text)?.into()));
        let legacy =
            |text: String| if text.starts_with("cpe:2.3:") { platform(text) } else { Ok(QuerySubject::Criteria(text)) };
        let cve = id("cveId", IdKind::Cve, self.cve_id);
        let (found, keys) = match intent {
            QueryIntent::AttackPath => (id("cweId", IdKind::Weakness, self.cwe_id).or(cve), "`cweId` or `cveId`"),
            QueryIntent::CoverageMap => (id("attackId", IdKind::Technique, self.attack_id), "`attackId`"),
            QueryIntent::VulnLookup | QueryIntent::Mixed => {
                let criteria = self.match_criteria_id.map(|id| Ok(QuerySubject::Criteria(id)));
                let found = criteria.or(self.cpe_name.map(platform)).or(self.cpe.map(legacy)).or(cve);
                (found, "`matchCriteriaId`, `cpeName`, `cpe` or `cveId`")
            }
        };
        found.unwrap_or_else(|| Err(refusal(format!("the payload of this intent needs {keys}"))))
    }
}

impl Graph {
    /// `query` gives what a request has no field for.
    pub fn respond(&self, request: &KgcsRequest, query: &GraphQuery) -> Result<Envelope<KgcsData>> {
        let query = GraphQuery { intent: Some(request.intent), ..query.clone() };
        let traversal = self.traverse(&request.subject, &query, TraversalRules::Kgcs { reach: request.reach })?;
        let data = KgcsData::of(self, request, &traversal)?;
        Ok(Envelope::traced(request.id, data, traversal.provenance, traversal.confidence))
    }
}
