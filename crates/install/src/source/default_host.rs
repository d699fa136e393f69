//! `GH_HOST`, which says where a typed `owner/repo` is.

use skillhold_model::Result;

use super::{GITHUB, Location, Source};
use crate::Network;

impl Source {
    /// Whether `typed`, which was read as this source, is `owner/repo` with no host.
    fn is_shorthand(&self, typed: &str) -> bool {
        let names_no_host = typed.split('/').next().is_some_and(|first| !first.contains(['.', ':']));
        names_no_host && matches!(&self.location, Location::Git(url) if url.starts_with(GITHUB))
    }

    /// This source, on the user's own GitHub host if it was `typed` with none. It is then stored with that host, since
    /// in a manifest `owner/repo` must mean the same to everyone.
    pub fn on_default_host(self, typed: &str, network: Network<'_>) -> Result<Self> {
        match &self.location {
            Location::Git(url) if self.is_shorthand(typed) => {
                let url = url.replacen(GITHUB, &format!("https://{}/", network.git.default_host()?), 1);
                Ok(Self { location: Location::Git(url), ..self })
            }
            _ => Ok(self),
        }
    }
}
