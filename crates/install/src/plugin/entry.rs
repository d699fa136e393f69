//! Follows a marketplace's entry to its plugin: in the same source, another repository, an archive or an npm package.

use std::sync::Arc;

use serde_json::{Map, Value};
use skillhold_model::{Error, RelPath, Result, SkillName, err, limits, public_url};

use crate::catalog::offers::{PluginPlace, text};
use crate::network::{is_secure, web_url};
use crate::{
    Catalog, Fetcher, Location, Package, PackageRegistry, Pin, PluginOffer, RegistryPackage, Selector, Snapshot, Source,
};

/// The keys with which an entry adds to its plugin.
const PART_KEYS: [&str; 8] =
    ["skills", "commands", "agents", "hooks", "mcpServers", "lspServers", "outputStyles", "dependencies"];

impl PluginOffer {
    /// The other repository that has it, at the commit or the ref that its entry names.
    pub(crate) fn repository(&self) -> Result<Option<Source>> {
        let PluginPlace::Elsewhere(entry) = &self.place else { return Ok(None) };
        let Some("github" | "url" | "git-subdir" | "git") = text(entry, "source") else { return Ok(None) };
        let place = text(entry, "repo").or(text(entry, "url")).ok_or_else(|| lacks("repo` or `url"))?;
        let place = if place.starts_with("http") { format!("git+{place}") } else { place.to_owned() };
        let source: Source = place.parse()?;
        let subpath = source.subpath.join(&RelPath::new(text(entry, "path").unwrap_or_default())?);
        let reference = text(entry, "sha").or(text(entry, "ref")).map(str::to_owned).or(source.reference.clone());
        // Reading it again checks the ref.
        Source { subpath, reference, ..source }.to_string().parse().map(Some)
    }

    /// What its entry adds to it, as JSON.
    fn additions(&self) -> Option<String> {
        let mut entry = self.entry.clone()?;
        let adds = PART_KEYS.iter().any(|key| entry.contains_key(*key));
        entry.retain(|key, _| key == "strict" || PART_KEYS.contains(&key.as_str()));
        adds.then(|| Value::Object(entry).to_string())
    }
}

fn lacks(key: &str) -> Error {
    err!(BadSource, "its entry in the marketplace has no `{key}`")
}

impl Fetcher<'_> {
    /// The plugin that `selector` names in `catalog`, to be installed as `name`. `tag` replaces its entry's own ref.
    pub fn plugin(
        &self,
        catalog: &Arc<Catalog>,
        name: &SkillName,
        selector: &Selector,
        tag: Option<&str>,
    ) -> Result<Package> {
        let offer = catalog.find_plugin(&SkillName::from_words(&selector.to_string())?)?;
        let (holder, path, from) = match &offer.place {
            PluginPlace::Here(path) => (Arc::clone(catalog), path.clone(), None),
            PluginPlace::Elsewhere(entry) => {
                let snapshot = self.follow(&catalog.snapshot.source, offer, entry, tag)?;
                let source = snapshot.source.clone();
                let path = snapshot.top.join(&source.subpath);
                (Catalog::read(snapshot)?, path, Some(source))
            }
        };
        let pin = Pin { from, entry: offer.additions(), ..holder.snapshot.pin_at(&path) };
        Ok(Package { catalog: Some(Arc::clone(catalog)), ..holder.plugin_at(name, pin)? })
    }

    fn follow(
        &self,
        marketplace: &Source,
        offer: &PluginOffer,
        entry: &Map<String, Value>,
        tag: Option<&str>,
    ) -> Result<Snapshot> {
        if let Some(mut source) = offer.repository()? {
            if source.is_near() && !marketplace.is_near() {
                return Err(err!(
                    BadSource,
                    "{source} is on this machine, and a source from elsewhere may not name that"
                ));
            }
            source.reference = tag.map(str::to_owned).or(source.reference);
            return self.fetch(&source, &[]);
        }
        match text(entry, "source").unwrap_or_default() {
            "archive" => self.archive(text(entry, "url").ok_or_else(|| lacks("url"))?, text(entry, "sha256")),
            "npm" => self.fetch(&npm_source(entry)?, &[]),
            "command" => Err(err!(BadSource, "its entry runs a command to get the plugin, which Skillhold never does")
                .hint("if you trust the command, run it, and add the folder that it prints")),
            other => Err(err!(BadSource, "its entry has a source of an unknown kind, `{other}`")),
        }
    }

    /// The archive at `url`, which must have the digest `sha256` if that is given.
    fn archive(&self, url: &str, sha256: Option<&str>) -> Result<Snapshot> {
        let source = secure_source(url)?;
        let blob = self.get(&source, url, limits::ARCHIVE_BYTES)?;
        if let Some(sha256) = sha256
            && !blob.digest()?.to_string().eq_ignore_ascii_case(sha256)
        {
            return Err(err!(SourceChanged, "{source} does not have the digest that is published for it")
                .hint("nothing of it was unpacked; tell the marketplace's owner"));
        }
        self.unpack(&source, &blob)
    }
}

fn npm_source(entry: &Map<String, Value>) -> Result<Source> {
    let name = text(entry, "package").ok_or_else(|| lacks("package"))?;
    let registry = text(entry, "registry");
    registry.map(secure_source).transpose()?;
    Ok(RegistryPackage::new(PackageRegistry::Npm, registry, name, text(entry, "version").unwrap_or_default())?.into())
}

/// What an entry names is fetched unseen, so it must not be open to change on the way.
fn secure_source(url: &str) -> Result<Source> {
    match web_url(url).filter(is_secure) {
        Some(_) => Ok(Source::at(Location::Web(public_url::of_download(url)))),
        None => Err(err!(BadSource, "`{}` is no https URL", public_url::redact(url))),
    }
}
