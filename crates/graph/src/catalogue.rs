//! The catalogues: who publishes each, where, and what their terms ask to be said.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skillhold_model::text::some_of;
use skillhold_model::{Error, Result, err};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "snake_case")]
#[display("{}", self.publisher().source)]
pub enum Catalogue {
    Cwe,
    Capec,
    Attack,
    D3fend,
    Kev,
    Epss,
    Osv,
    Nvd,
    Cve5,
}

#[derive(Debug)]
pub struct Publisher {
    /// The catalogue on the command line.
    pub word: &'static str,
    /// The catalogue in an envelope's provenance.
    pub source: &'static str,
    pub base: &'static str,
    /// In each, `YEAR` stands for every year since [`Publisher::FIRST_YEAR`].
    pub paths: &'static [&'static str],
    /// Whether an audit reads it.
    pub is_default: bool,
    pub notice: &'static str,
}

impl Publisher {
    pub const FIRST_YEAR: i16 = 2002;
}

const GITHUB_FILES: &str = "https://raw.githubusercontent.com";

impl Catalogue {
    pub const ALL: [Self; 9] =
        [Self::Cwe, Self::Capec, Self::Attack, Self::D3fend, Self::Kev, Self::Epss, Self::Osv, Self::Nvd, Self::Cve5];

    /// The base and the paths to try when the publisher's first place fails. A mirror that was laid out for
    /// Skillhold 0.1.0 has only these.
    pub fn fallback(self, is_mirrored: bool) -> Option<(&'static str, &'static [&'static str])> {
        match self {
            Self::Kev => {
                Some(("https://www.cisa.gov", &["sites/default/files/feeds/known_exploited_vulnerabilities.json"]))
            }
            // From MITRE itself, an old release must not quietly stand in for the newest.
            Self::D3fend if is_mirrored => Some((
                self.publisher().base,
                &["ontologies/d3fend/1.3.0/d3fend.json", "ontologies/d3fend/1.3.0/d3fend-full-mappings.json"],
            )),
            _ => None,
        }
    }

    pub fn publisher(self) -> &'static Publisher {
        match self {
            Self::Cwe => &Publisher {
                word: "cwe",
                source: "MITRE CWE",
                base: "https://cwe.mitre.org",
                paths: &["data/xml/cwec_latest.xml.zip"],
                is_default: true,
                notice: "CWE is © The MITRE Corporation, and used under https://cwe.mitre.org/about/termsofuse.html.",
            },
            Self::Capec => &Publisher {
                word: "capec",
                source: "MITRE CAPEC",
                base: GITHUB_FILES,
                paths: &["mitre/cti/refs/heads/master/capec/2.1/stix-capec.json"],
                is_default: true,
                notice: "CAPEC is © The MITRE Corporation, and used under \
                         https://capec.mitre.org/about/termsofuse.html.",
            },
            Self::Attack => &Publisher {
                word: "attack",
                source: "MITRE ATT&CK",
                base: GITHUB_FILES,
                paths: &["mitre/cti/refs/heads/master/enterprise-attack/enterprise-attack.json"],
                is_default: true,
                notice: "ATT&CK is © The MITRE Corporation, and reproduced with its permission under \
                         https://attack.mitre.org/resources/legal-and-branding/terms-of-use/.",
            },
            Self::D3fend => &Publisher {
                word: "d3fend",
                source: "MITRE D3FEND",
                base: "https://d3fend.mitre.org",
                paths: &["ontologies/d3fend.json", "api/ontology/inference/d3fend-full-mappings.json"],
                is_default: true,
                notice: "D3FEND is © The MITRE Corporation, and used under https://d3fend.mitre.org/tou/.",
            },
            Self::Kev => &Publisher {
                word: "kev",
                source: "CISA KEV",
                // CISA's own copy. Its site refuses many cloud networks.
                base: GITHUB_FILES,
                paths: &["cisagov/kev-data/develop/known_exploited_vulnerabilities.json"],
                is_default: true,
                notice: "KEV is CISA's, under CC0.",
            },
            Self::Epss => &Publisher {
                word: "epss",
                source: "FIRST EPSS",
                base: "https://epss.empiricalsecurity.com",
                paths: &["epss_scores-current.csv.gz"],
                is_default: false,
                notice: "EPSS scores come from FIRST: https://www.first.org/epss.",
            },
            Self::Osv => &Publisher {
                word: "osv",
                source: "OSV",
                base: "https://storage.googleapis.com",
                paths: &["osv-vulnerabilities/PyPI/all.zip", "osv-vulnerabilities/npm/all.zip"],
                is_default: true,
                notice: "Advisories come from the databases of osv.dev, each under its own licence. Those of GitHub \
                         (GHSA) and PyPA (PYSEC) are under CC BY 4.0, and are shown abridged.",
            },
            Self::Nvd => &Publisher {
                word: "nvd",
                source: "NVD",
                base: "https://nvd.nist.gov",
                paths: &[
                    "feeds/json/cve/2.0/nvdcve-2.0-YEAR.json.zip",
                    "feeds/json/cve/2.0/nvdcve-2.0-modified.json.zip",
                ],
                is_default: false,
                // NIST asks for these very words.
                notice: "This product uses data from the NVD API but is not endorsed or certified by the NVD.",
            },
            Self::Cve5 => &Publisher {
                word: "cve5",
                source: "CVE List",
                base: "https://github.com",
                paths: &["CVEProject/cvelistV5/archive/refs/heads/main.zip"],
                is_default: false,
                notice: "CVE is © The MITRE Corporation, and used under https://www.cve.org/Legal/TermsOfUse.",
            },
        }
    }
}

impl FromStr for Catalogue {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        let word = typed.trim().to_lowercase().replace('&', "a");
        Self::ALL.into_iter().find(|one| one.publisher().word == word).ok_or_else(|| {
            let known = some_of(Self::ALL.map(|one| one.publisher().word), usize::MAX);
            err!(Usage, "there is no catalogue `{typed}`; there are {known}")
        })
    }
}
