//! `graph update`: the catalogues from their publishers.

use std::cell::Cell;
use std::cmp::Reverse;
use std::io::BufReader;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use skillhold_graph::{Catalogue, FailedDownload, Graph, GraphImport, GraphReport, Publisher, Validators};
use skillhold_install::ConditionalDownload;
use skillhold_model::envelope::Envelope;
use skillhold_model::text::some_of;
use skillhold_model::{Code, Error, Result, err, limits, public_url};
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
/// A URL that ends so names a file. Any other may be the root of a mirror.
const FILE_ENDINGS: [&str; 11] =
    [".json", ".jsonld", ".xml", ".csv", ".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".zst"];

#[derive(Debug, Default)]
pub struct GraphUpdate {
    /// With none, those that an audit reads, and any other that the graph has.
    pub catalogues: Vec<Catalogue>,
    pub fresh: bool,
    /// What stands in the place of every publisher's scheme and host.
    pub mirror: Option<String>,
    /// For single catalogues: such a mirror, or the whole URL of each file.
    pub from: Vec<(Catalogue, String)>,
}

/// What the downloads of one update share.
struct Downloads<'a> {
    cx: &'a Context<'a>,
    is_cut_off: Cell<bool>,
}

/// One place to get a catalogue from.
#[derive(Debug)]
enum Place<'a> {
    /// A publisher's paths, under its own base or a mirror's.
    Layout {
        base: &'a str,
        paths: &'a [&'a str],
        api: &'a str,
    },
    Files(Vec<&'a str>),
}

/// What follows the host, without any fragment.
fn path_of(url: &str) -> &str {
    let rest = url.split('#').next().unwrap_or(url);
    rest.splitn(4, '/').nth(3).unwrap_or_default()
}

fn names_a_file(url: &str) -> bool {
    let path = path_of(url).to_lowercase();
    url.contains('?') || FILE_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

impl GraphUpdate {
    /// In the order in which to try them.
    fn places(&self, catalogue: Catalogue) -> Vec<Place<'_>> {
        let own =
            Vec::from_iter(self.from.iter().filter(|(named, _)| *named == catalogue).map(|(_, url)| url.as_str()));
        if own.iter().any(|url| names_a_file(url)) {
            return vec![Place::Files(own)];
        }
        let mirror = own.last().copied().or(self.mirror.as_deref()).map(|url| url.trim_end_matches('/'));
        let Publisher { base, paths, .. } = catalogue.publisher();
        let layouts = [(*base, *paths)].into_iter().chain(catalogue.fallback(mirror.is_some()));
        let api = mirror.unwrap_or(NVD_API.0);
        let layouts = layouts.map(|(base, paths)| Place::Layout { base: mirror.unwrap_or(base), paths, api });
        // Only the server can say whether `https://host/feeds/kev` is a folder or a file.
        let may_be_files = own.last().is_some_and(|url| !path_of(url).is_empty() && !url.ends_with('/'));
        layouts.chain(may_be_files.then_some(Place::Files(own))).collect()
    }
}

/// A publisher that fails costs only its own catalogue, and is in the report's `failed`.
pub fn update_graph(cx: &Context<'_>, update: &GraphUpdate) -> Result<Envelope<GraphReport>> {
    if cx.settings.offline {
        let error = err!(Offline, "`--offline` forbids downloading the catalogues");
        return Err(error.hint("`skillhold graph import PATH` reads them from files"));
    }
    let mut urls = update.from.iter().map(|(_, url)| url).chain(&update.mirror);
    if let Some(url) = urls.find(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
        return Err(err!(Usage, "`{url}` is no web URL").hint("`skillhold graph import PATH` reads a folder"));
    }
    let old = Graph::open(&cx.settings.folders.cache).ok().flatten();
    let held = Vec::from_iter(old.into_iter().flat_map(|old| old.report.catalogues).map(|info| info.name));
    let is_wanted = |catalogue: &Catalogue| match update.catalogues.is_empty() {
        true => {
            catalogue.publisher().is_default
                || (!update.fresh && held.contains(catalogue))
                || update.from.iter().any(|(named, _)| named == catalogue)
        }
        false => update.catalogues.contains(catalogue),
    };
    let downloads = Downloads { cx, is_cut_off: Cell::new(false) };
    change_graph(cx, update.fresh, |import| {
        let mut failed = Vec::new();
        let mut has_answer = false;
        for catalogue in Catalogue::ALL.into_iter().filter(is_wanted) {
            let errors = update_catalogue(&downloads, import, &update.places(catalogue), catalogue)?;
            has_answer |= errors.is_empty();
            failed.extend(errors.into_iter().map(|error| failure(catalogue, error)));
        }
        let Some(gravest) = failed.iter().min_by_key(|one| Reverse(one.error.class())) else {
            return Ok(failed);
        };
        if !has_answer && !import.has_news() {
            let mut others =
                Vec::from_iter(failed.iter().map(|one| one.catalogue).filter(|one| *one != gravest.catalogue));
            others.dedup();
            let also =
                if others.is_empty() { String::new() } else { format!("; {} failed too", some_of(others, usize::MAX)) };
            return Err(Error { message: format!("{}{also}", gravest.error.message), ..gravest.error.clone() });
        }
        match failed.iter().find(|one| update.fresh && held.contains(&one.catalogue)) {
            Some(lost) => Err(lost.error.clone().hint(format!(
                "a fresh graph would lose {}; without `--fresh`, the update keeps it and takes the others",
                lost.catalogue
            ))),
            None => Ok(failed),
        }
    })
}

fn failure(catalogue: Catalogue, error: Error) -> FailedDownload {
    let word = catalogue.publisher().word;
    let hint = format!("`skillhold graph update {word}` tries again, and `--from {word}=URL` names another place");
    let is_network = matches!(error.code, Code::NotFound | Code::Network);
    FailedDownload { catalogue, error: if is_network { error.recode(Code::Network).hint(hint) } else { error } }
}

/// Tries each of `places` until one gives something. Returns what failed there, or else why none did.
fn update_catalogue(
    downloads: &Downloads<'_>,
    import: &mut GraphImport,
    places: &[Place<'_>],
    catalogue: Catalogue,
) -> Result<Vec<Error>> {
    let mut all = Vec::new();
    for place in places {
        let outcomes = match place {
            Place::Layout { base, paths, api } if catalogue == Catalogue::Nvd => {
                update_nvd(downloads, import, base, paths, &format!("{api}/{}", NVD_API.1))?
            }
            Place::Layout { base, paths, .. } => import_files(
                downloads,
                import,
                catalogue,
                &Vec::from_iter(paths.iter().map(|path| format!("{base}/{path}"))),
            )?,
            Place::Files(urls) => import_files(downloads, import, catalogue, urls)?,
        };
        let has_answer = outcomes.iter().any(Result::is_ok);
        let errors = outcomes.into_iter().filter_map(Result::err);
        if has_answer {
            return Ok(errors.collect());
        }
        all.extend(errors);
    }
    // That a guess at the layout was wrong says less than any other failure.
    if all.iter().any(|error| error.code != Code::NotFound) {
        all.retain(|error| error.code != Code::NotFound);
    }
    Ok(all)
}

/// One outcome for each part that is of use without the others.
fn import_files(
    downloads: &Downloads<'_>,
    import: &mut GraphImport,
    catalogue: Catalogue,
    urls: &[impl AsRef<str>],
) -> Result<Vec<Result<()>>> {
    // D3FEND's mappings name the defences of its ontology, so both must be of one release.
    let together = if catalogue == Catalogue::D3fend { usize::MAX } else { 1 };
    let part = |urls: &[_]| {
        import.attempt(|import| {
            urls.iter()
                .try_for_each(|url| import_download(downloads, import, AsRef::<str>::as_ref(url), None).map(drop))
        })
    };
    urls.chunks(together).map(part).collect()
}

/// Its changes if the graph is recent enough, and otherwise its feeds, as far as the first that fails.
fn update_nvd(
    downloads: &Downloads<'_>,
    import: &mut GraphImport,
    base: &str,
    paths: &[&str],
    api: &str,
) -> Result<Vec<Result<()>>> {
    let now = Timestamp::now();
    let as_of = |time| Validators { fetched: Some(time), ..Validators::default() };
    let is_within_reach = |since: &Timestamp| *since < now && now.duration_since(*since) < NVD_WINDOW;
    if let Some(since) = import.validators(api)?.fetched.filter(is_within_reach) {
        return Ok(vec![import.attempt(|import| {
            changes_of_nvd(downloads, import, api, since, now)?;
            import.remember(api, &as_of(now))
        })?]);
    }
    let this_year = TimeZone::UTC.to_datetime(now).year();
    let mut outcomes = Vec::new();
    for path in paths {
        let first = if path.contains("YEAR") { Publisher::FIRST_YEAR } else { this_year };
        for year in first..=this_year {
            let url = format!("{base}/{}", path.replace("YEAR", &year.to_string()));
            match import.attempt(|import| import_download(downloads, import, &url, None).map(drop))? {
                // A year's feed comes some time after the year has begun.
                Err(error) if error.code == Code::NotFound && year == this_year && first < year => {}
                Err(error) => return Ok(outcomes.into_iter().chain([Err(error)]).collect()),
                Ok(()) => outcomes.push(Ok(())),
            }
        }
    }
    import.remember(api, &as_of(now - NVD_LAG))?;
    Ok(outcomes)
}

/// Imports what is at `url`, unless it has not changed. With a `pause` it is a page of an API, and is not asked
/// for again.
fn import_download(
    downloads: &Downloads<'_>,
    import: &mut GraphImport,
    url: &str,
    pause: Option<Duration>,
) -> Result<Option<Blob>> {
    let Downloads { cx, is_cut_off } = downloads;
    let Validators { etag, last_modified, .. } = import.validators(url)?;
    let subscription = ConditionalDownload {
        url,
        limit: limits::CATALOGUE_BYTES,
        etag: etag.as_deref(),
        last_modified: last_modified.as_deref(),
        pause,
        is_cut_off,
    };
    let Some(delivery) = subscription.renew(&mut Spool::new_in(&cx.settings.folders.cache)?, cx.ui)? else {
        return Ok(None);
    };
    let shown = public_url::of_download(url);
    cx.ui.working(&format!("Importing {shown}"));
    import.download(&shown, delivery.blob.open()?)?;
    if pause.is_none() {
        import
            .remember(url, &Validators { etag: delivery.etag, last_modified: delivery.last_modified, fetched: None })?;
    }
    Ok(Some(delivery.blob))
}

fn changes_of_nvd(
    downloads: &Downloads<'_>,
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
        let Some(blob) = import_download(downloads, import, &url, Some(NVD_PAUSE))? else { break };
        let page: Page = serde_json::from_reader(BufReader::new(blob.open()?)).unwrap_or_default();
        index += page.results_per_page;
        if index >= page.total_results {
            return Ok(());
        } else if page.results_per_page == 0 {
            break;
        }
        downloads.cx.ui.working(&format!("Pausing as NVD asks, after {index} of {} changes", page.total_results));
        std::thread::sleep(NVD_PAUSE);
    }
    Err(err!(Network, "{api} did not give all the changes that it has counted"))
}
