//! URLs that hold a secret. They are in memory only, and each secret goes only to the place that its own URL names,
//! so a project's files cannot choose where one is sent.

use std::cmp::Ordering;

use skillhold_model::public_url;
use url::Url;

use crate::network::web_url;

/// A source's URL as it was written, if that has more than its stored form. It is no part of the source's identity.
#[derive(Clone, Default, derive_more::Debug)]
#[debug("PrivateUrl(secret)")]
pub struct PrivateUrl(Option<Box<str>>);

impl PrivateUrl {
    /// Puts `public` in the place of `url`, and keeps `url` if the two differ.
    pub(super) fn take(url: &mut String, public: &str) -> Self {
        if url == public {
            return Self(None);
        }
        let written = std::mem::replace(url, public.trim_end_matches('/').to_owned());
        Self(Some(written.into()))
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn expose(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl PartialEq for PrivateUrl {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for PrivateUrl {}

impl PartialOrd for PrivateUrl {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for PrivateUrl {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

/// What to ask a server for in place of `url`: the first of `private` that is the same URL with its secret, or else
/// `url` with the secret of the nearest that is a folder above it.
pub(crate) fn authorize<'a>(url: &str, private: impl Iterator<Item = &'a str>) -> String {
    // A site's index may give a URL that has a secret of its own.
    let Some(wanted) = web_url(url).filter(|_| public_url::of_download(url) == url) else { return url.to_owned() };
    let private = Vec::from_iter(private.filter_map(web_url).filter(|own| own.origin() == wanted.origin()));
    if let Some(same) = private.iter().find(|own| is_same_file(own, &wanted)) {
        return same.to_string();
    }
    let folders = private.iter().rev().filter(|own| is_below(&wanted, own));
    match folders.max_by_key(|folder| folder.path().len()) {
        Some(folder) => with_secret_of(folder, &wanted),
        None => url.to_owned(),
    }
}

fn is_same_file(private: &Url, wanted: &Url) -> bool {
    let public = |url: &Url| public_url::of_download(url.as_str()).trim_end_matches('/').to_owned();
    public(private) == public(wanted)
}

fn is_below(url: &Url, folder: &Url) -> bool {
    url.path().strip_prefix(folder.path().trim_end_matches('/')).is_some_and(|rest| rest.starts_with('/'))
}

fn with_secret_of(folder: &Url, wanted: &Url) -> String {
    let query = Vec::from_iter([wanted.query(), folder.query()].into_iter().flatten()).join("&");
    let mut url = folder.clone();
    url.set_path(wanted.path());
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_to_its_own_url_and_below_it_and_nowhere_else() {
        let private =
            ["https://h.test/team/?sig=A", "https://me:B@h.test/team/deep", "https://h.test/get?id=1&token=C"];
        let sent = |url| authorize(url, private.into_iter());
        assert_eq!(sent("https://h.test/team/k.zip?v=2"), "https://h.test/team/k.zip?v=2&sig=A");
        assert_eq!(sent("https://h.test/team/deep/k.zip"), "https://me:B@h.test/team/deep/k.zip");
        assert_eq!(sent("https://h.test/get?id=1"), "https://h.test/get?id=1&token=C");
        for other in [
            "https://h.test/get?id=2",
            "https://h.test/teammate/k.zip",
            "https://h.test/team/%2e%2e/k.zip",
            "https://h.test/team/k.zip?token=own",
            "http://h.test/team/k.zip",
            "https://h.test:8443/team/k.zip",
            "https://h.test.other.test/team/k.zip",
            "https://h.test@other.test/team/k.zip",
        ] {
            assert_eq!(sent(other), other);
        }
    }
}
