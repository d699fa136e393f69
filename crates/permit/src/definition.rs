//! A permission's definition, by the SourceOS capability contract: built in, or the user's own.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillhold_model::{Code, Error, Result, did_you_mean, json};

use crate::{Domain, Effect, LogMode, PermissionClass, PermissionKind, Privacy};

const SCHEMA_VERSION: &str = "sourceos.capability.v0.1";
const OPTIONAL_KEYS: [&str; 3] = ["requires_user_consent", "compatible_authority_domains", "remediation"];

#[derive(Debug, Clone, Serialize)]
pub struct Definition {
    schema_version: &'static str,
    pub capability: PermissionKind,
    pub class: PermissionClass,
    pub description: String,
    pub default_decision: Effect,
    pub audit: LogMode,
    pub privacy_impact: Privacy,
    pub requires_user_consent: bool,
    pub compatible_authority_domains: Vec<Domain>,
    pub remediation: String,
    /// The user's file that overrides the built-in one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defined_in: Option<String>,
    /// The contract allows any other key.
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// A key that is left out keeps its built-in value.
#[derive(Deserialize)]
struct Override {
    schema_version: String,
    capability: String,
    class: PermissionClass,
    description: String,
    default_decision: Effect,
    audit: LogMode,
    privacy_impact: Privacy,
    requires_user_consent: Option<bool>,
    compatible_authority_domains: Option<Vec<Domain>>,
    remediation: Option<String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Definition {
    pub(crate) fn built_in(capability: PermissionKind) -> Self {
        let row = capability.row();
        Self {
            schema_version: SCHEMA_VERSION,
            capability,
            class: row.class,
            description: row.description.into(),
            default_decision: row.default,
            audit: row.audit,
            privacy_impact: row.privacy,
            requires_user_consent: row.consent,
            compatible_authority_domains: row.domains.into(),
            remediation: row.remediation.into(),
            defined_in: None,
            others: Map::new(),
        }
    }

    pub(crate) fn parse(bytes: &[u8], file: &str) -> Result<Self> {
        let fault = |message: String| Error::new(Code::BadPolicy, message);
        let start = "start from the definition that `skillhold permit list --json` prints";
        let mut own: Override = json::parse(bytes, Code::BadPolicy).map_err(|error| error.or_hint(start))?;
        if own.schema_version != SCHEMA_VERSION {
            return Err(fault(format!("`schema_version` must be \"{SCHEMA_VERSION}\"")));
        }
        let usual = Self::built_in(own.capability.parse().map_err(|error: Error| error.recode(Code::BadPolicy))?);
        if own.class != usual.class {
            return Err(fault(format!("{} is enforced as the class `{}`", usual.capability, usual.class)));
        }
        // Passed over, a mistyped key would leave the permission looser than was meant.
        let is_mistyped =
            |key: &&String| OPTIONAL_KEYS.iter().any(|known| strsim::damerau_levenshtein(key, known) <= 3);
        if let Some(key) = own.others.keys().find(is_mistyped) {
            let error = fault(format!("the key `{key}` looks mistyped"));
            return Err(Error { hint: did_you_mean(key, OPTIONAL_KEYS), ..error });
        }
        own.others.remove("defined_in");
        let domains = own.compatible_authority_domains.unwrap_or(usual.compatible_authority_domains);
        Ok(Self {
            description: own.description,
            default_decision: own.default_decision,
            audit: own.audit,
            privacy_impact: own.privacy_impact,
            requires_user_consent: own.requires_user_consent.unwrap_or(usual.requires_user_consent),
            compatible_authority_domains: domains,
            remediation: own.remediation.unwrap_or(usual.remediation),
            defined_in: Some(file.to_owned()),
            others: own.others,
            ..usual
        })
    }
}
