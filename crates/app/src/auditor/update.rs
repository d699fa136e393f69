//! `graph update`: the catalogues from their publishers.

use std::io::BufReader;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use skillhold_graph::{Catalogue, Graph, GraphImport, GraphReport, Publisher, Validators};
use skillhold_install::ConditionalDownload;
use skillhold_model::envelope::Envelope;
use skillhold_model::{Code, Result, err, limits};
use skillhold_store::{Blob, Spool};

use super::graph::change_graph;
use crate::context::Context;

const NVD_API: (&str, &str) = ("https://services.nvd.nist.gov", "rest/json/cves/2.0");
/// NVD allows five requests in 30 seconds, pages of 2,000 records, and changes over 120 days.
const NVD_PAUSE: Duration = Duration::from_secs(6);
const NVD_PAGE: usize = 2000;
const NVD_WINDOW: SignedDuration = SignedDuration::from_hours(119 * 24);
const MOST_NVD_PAGES: usize = 500;
/// Its feeds are behind its API by up to this.
const NVD_LAG: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Default)]
pub struct GraphUpdate {
    /// With none, those that an audit reads, and any other that the graph has.
    pub catalogues: Vec<Catalogue>,
    pub fresh: bool,
    /// What stands in the place of every publisher's scheme and host, and of single ones.
    pub mirror: Option<String>,
    pub bases: Vec<(Catalogue, String)>,
}

impl GraphUpdate {
    fn url(&self, catalogue: Catalogue, (base, path): (&str, &str)) -> String {
        let own = self.bases.iter().rfind(|(named, _)| *named == catalogue).map(|(_, base)| base);
        format!("{}/{path}", own.or(self.mirror.as_ref()).map_or(base, |base| base.trim_end_matches('/')))
    }
}

pub fn update_graph(cx: &Context<'_>, update: &GraphUpdate) -> Result<Envelope<GraphReport>> {
    if cx.settings.offline {
        let error = err!(Offline, "`--offline` forbids downloading the catalogues");
        return Err(error.hint("`skillhold graph import PATH` reads them from files"));
    }
    let mut bases = update.bases.iter().map(|(_, base)| base).chain(&update.mirror);
    if let Some(base) = bases.find(|base| !base.starts_with("http://") && !base.starts_with("https://")) {
        return Err(err!(Usage, "`{base}` is no web URL").hint("`skillhold graph import PATH` reads a folder"));
    }
    let old = Graph::open(&cx.settings.folders.cache).ok().flatten().filter(|_| !update.fresh);
    let is_wanted = |catalogue: &Catalogue| match update.catalogues.is_empty() {
        true => catalogue.publisher().is_default || old.as_ref().is_some_and(|old| old.has(*catalogue)),
        false => update.catalogues.contains(catalogue),
    };
    change_graph(cx, update.fresh, |import| {
        Catalogue::ALL.into_iter().filter(is_wanted).try_for_each(|catalogue| {
            update_catalogue(cx, import, update, catalogue).map_err(|error| match error.code {
                Code::NotFound | Code::Network => {
                    let word = catalogue.publisher().word;
                    error.recode(Code::Network).hint(format!(
                        "`--from {word}=URL` names a mirror, and `graph update CATALOGUE…` gets only some"
                    ))
                }
                _ => error,
            })
        })
    })
}

fn update_catalogue(
    cx: &Context<'_>,
    import: &mut GraphImport,
    update: &GraphUpdate,
    catalogue: Catalogue,
) -> Result<()> {
    let now = Timestamp::now();
    let api = update.url(catalogue, NVD_API);
    let is_within_reach = |since: &Timestamp| *since < now && now.duration_since(*since) < NVD_WINDOW;
    if catalogue == Catalogue::Nvd
        && let Some(since) = import.validators(&api)?.fetched.filter(is_within_reach)
    {
        changes_of_nvd(cx, import, &api, since, now)?;
        return import.remember(&api, &Validators { fetched: Some(now), ..Validators::default() });
    }
    let Publisher { base, paths, .. } = catalogue.publisher();
    let this_year = TimeZone::UTC.to_datetime(now).year();
    for path in *paths {
        let first = if path.contains("YEAR") { Publisher::FIRST_YEAR } else { this_year };
        for year in first..=this_year {
            let url = update.url(catalogue, (base, &path.replace("YEAR", &year.to_string())));
            match import_download(cx, import, &url, None) {
                // A year's feed comes some time after the year has begun.
                Err(error) if error.code == Code::NotFound && year == this_year && first < year => {}
                taken => drop(taken?),
            }
        }
    }
    let fetched = Validators { fetched: Some(now - NVD_LAG), ..Validators::default() };
    if catalogue == Catalogue::Nvd { import.remember(&api, &fetched) } else { Ok(()) }
}

/// Imports what is at `url`, unless it has not changed. With a `pause` it is a page of an API, and is not asked
/// for again.
fn import_download(
    cx: &Context<'_>,
    import: &mut GraphImport,
    url: &str,
    pause: Option<Duration>,
) -> Result<Option<Blob>> {
    let Validators { etag, last_modified, .. } = import.validators(url)?;
    let subscription = ConditionalDownload {
        url,
        limit: limits::CATALOGUE_BYTES,
        etag: etag.as_deref(),
        last_modified: last_modified.as_deref(),
        pause,
    };
    let Some(delivery) = subscription.renew(&mut Spool::new_in(&cx.settings.folders.cache)?, cx.ui)? else {
        return Ok(None);
    };
    cx.ui.working(&format!("Importing {url}"));
    import.download(url, delivery.blob.open()?)?;
    if pause.is_none() {
        import
            .remember(url, &Validators { etag: delivery.etag, last_modified: delivery.last_modified, fetched: None })?;
    }
    Ok(Some(delivery.blob))
}

fn changes_of_nvd(
    cx: &Context<'_>,
    import: &mut GraphImport,
    api: &str,
    since: Timestamp,
    now: Timestamp,
) -> Result<()> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Page {
        results_per_page: usize,
        total_results: usize,
    }
    let [start, end] = [since, now].map(|time| time.strftime("%FT%T.000%%2B00:00").to_string());
    let mut index = 0;
    for _ in 0..MOST_NVD_PAGES {
        let url =
            format!("{api}?lastModStartDate={start}&lastModEndDate={end}&resultsPerPage={NVD_PAGE}&startIndex={index}");
        let Some(blob) = import_download(cx, import, &url, Some(NVD_PAUSE))? else { break };
        let page: Page = serde_json::from_reader(BufReader::new(blob.open()?)).unwrap_or_default();
        index += page.results_per_page;
        if index >= page.total_results {
            return Ok(());
        } else if page.results_per_page == 0 {
            break;
        }
        cx.ui.working(&format!("Pausing as NVD asks, after {index} of {} changes", page.total_results));
        std::thread::sleep(NVD_PAUSE);
    }
    Err(err!(Network, "{api} did not give all the changes that it has counted"))
}
