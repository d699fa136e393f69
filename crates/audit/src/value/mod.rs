//! What is known of a value without running anything: the text that is fixed, and where the rest comes from.

pub(crate) mod places;
mod taint;

use std::sync::Arc;

pub(crate) use self::taint::{HOLE, SAFE_HOLE, Taint};

/// These keep `a = a + a` and `a = [a, a]` from doubling.
const MOST_BYTES: usize = 16 * 1024;
const MOST_ITEMS: usize = 64;
const MOST_UNSET_BYTES: usize = 200;

pub(crate) const ENVIRONMENT: &str = "the whole environment";
/// The name of a command, or of code, that the script's caller has passed whole and as that.
pub(crate) const CALLERS_CODE: &str = "the caller's code";
/// The name of the options that a script has been given.
pub(crate) const OPTIONS: &str = "the options";

#[derive(Debug, Clone, Default)]
pub(crate) struct Value {
    pub(crate) text: String,
    pub(crate) taint: Taint,
    /// The URL or the file that its taint comes from.
    pub(crate) origin: Option<Arc<str>>,
    /// The host of a URL that went into it.
    pub(crate) host: Option<Arc<str>>,
    /// A variable that went into it, and holds some service's key.
    pub(crate) key: Option<Arc<str>>,
    /// A secret that it holds as it is. Unlike taint, this does not pass to what is worked out from it.
    pub(crate) secret: Option<Arc<str>>,
    /// The variables that leave a gap in its text when they are empty, with spaces between. It passes as `secret` does.
    pub(crate) unset: Option<Arc<str>>,
    /// What the code calls it, such as `subprocess.run` or `requests.Session()`.
    pub(crate) name: String,
    /// Its key, as a keyword argument or an entry of an object.
    pub(crate) label: String,
    /// A list's elements, or an object's entries. They nest two deep at most.
    pub(crate) items: Arc<[Value]>,
}

/// `text` with a plain variable in each hole, to be parsed.
pub(crate) fn as_code(text: &str) -> String {
    text.replace([HOLE, SAFE_HOLE], "${_}")
}

impl Value {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        let mut text: String = text.into();
        if text.len() > MOST_BYTES {
            text.truncate(text.floor_char_boundary(MOST_BYTES));
            text.push(SAFE_HOLE);
        }
        let taint = places::kind_of(&text);
        let host = places::host_of(&text).map(Into::into);
        Self { origin: (!taint.is_empty()).then(|| shown(&text).into()), text, taint, host, ..Self::default() }
    }

    pub(crate) fn unknown() -> Self {
        Self { text: HOLE.into(), ..Self::default() }
    }

    pub(crate) fn harmless() -> Self {
        Self { text: SAFE_HOLE.into(), ..Self::default() }
    }

    pub(crate) fn from(taint: Taint, origin: &str) -> Self {
        Self { taint, origin: Some(origin.into()), ..Self::unknown() }
    }

    pub(crate) fn input() -> Self {
        Self::from(Taint::INPUT, "the script's input")
    }

    pub(crate) fn environment() -> Self {
        Self::revealing(Taint::SETTINGS, ENVIRONMENT)
    }

    /// The whole of the secret `origin`.
    pub(crate) fn revealing(taint: Taint, origin: &str) -> Self {
        Self { secret: Some(origin.into()), ..Self::from(taint, origin) }
    }

    /// With the text of `part` in it, unchanged.
    pub(crate) fn holding(mut self, part: &Self) -> Self {
        self.secret = self.secret.or_else(|| part.secret.clone());
        self.unset = match (self.unset, &part.unset) {
            (Some(own), Some(more)) if own != *more && own.len() < MOST_UNSET_BYTES => {
                Some(format!("{own} {more}").into())
            }
            (own, more) => own.or_else(|| more.clone()),
        };
        self
    }

    pub(crate) fn maybe_empty(self, variable: &str) -> Self {
        self.holding(&Self { unset: Some(variable.into()), ..Self::default() })
    }

    /// As the value of `variable`, by whose name the code may check it, and which may say that it is a secret.
    pub(crate) fn stored_in(mut self, variable: &str) -> Self {
        if self.secret.is_none() && self.is_open() && self.is_opaque() && places::is_secret(variable) {
            self.secret = Some(variable.into());
        }
        if self.unset.is_some() { self.maybe_empty(variable) } else { self }.known_as(variable)
    }

    /// Input that the script calls `cmd` or `script` is meant to be run.
    pub(crate) fn known_as(self, name: &str) -> Self {
        let is_input = self.has(Taint::INPUT) && !self.has(Taint::DOWNLOAD) && self.is_opaque();
        if is_input && self.items.is_empty() && places::is_code(name) { self.called(CALLERS_CODE) } else { self }
    }

    /// With its quotes doubled. It cannot end a string of SQL, though to a shell it is still any text.
    pub(crate) fn escaped_for_sql(&self) -> Self {
        let kept = self.clone().keeping(!(Taint::INPUT | Taint::DOWNLOAD));
        Self { text: String::from_iter([SAFE_HOLE, HOLE]), ..Self::mixed([&kept]) }
    }

    /// For an `address` that has no scheme.
    pub(crate) fn url_of(address: &str) -> Self {
        Self::text(format!("http://{address}"))
    }

    /// An unknown value that is worked out from `parts`.
    pub(crate) fn mixed<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        parts.into_iter().fold(Self::unknown(), Self::tainted_by)
    }

    pub(crate) fn tainted_by(mut self, other: &Self) -> Self {
        // The origin to name is that of what is gravest.
        let weight = |taint: Taint| {
            [Taint::SECRETS, Taint::DOWNLOAD, Taint::PRIVATE, Taint::PATHS].map(|kind| taint.intersects(kind))
        };
        if self.origin.is_none() || (!other.taint.is_empty() && weight(other.taint) > weight(self.taint)) {
            self.origin.clone_from(&other.origin);
        }
        self.taint |= other.taint;
        self.host = self.host.or_else(|| other.host.clone());
        self.key = self.key.or_else(|| other.key.clone());
        self
    }

    pub(crate) fn joined<'a>(parts: impl IntoIterator<Item = &'a Self> + Clone, separator: &str) -> Self {
        let text = Vec::from_iter(parts.clone().into_iter().map(|part| part.text.as_str())).join(separator);
        let own = Self::text(text);
        // A path that has become part of something else is judged by the whole.
        let mut kept = if own.text.contains(HOLE) { Taint::all() } else { !Taint::PATHS | own.taint };
        // With a suffix such as `.bak` it is the name of a copy, which starts nothing.
        let from_path = parts.clone().into_iter().skip_while(|part| !part.has(Taint::STARTUP_PATH));
        let mut from_path = from_path.map(|part| part.text.as_str()).filter(|text| !text.is_empty());
        if let (Some(path), Some(suffix)) = (from_path.next(), from_path.next())
            && separator.is_empty()
            && !path.ends_with('/')
            && suffix.starts_with(['.', '-', '_', '~'])
        {
            kept &= !Taint::STARTUP_PATH | own.taint;
        }
        parts.into_iter().fold(own, |all, part| all.tainted_by(part).holding(part)).keeping(kept)
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::harmless();
        let mut kept = Vec::new();
        for item in items {
            all = all.tainted_by(&item);
            all.secret = all.secret.or_else(|| item.secret.clone());
            all.text = if item.is_open() { HOLE.into() } else { all.text };
            let is_flat = item.items.iter().all(|inner| inner.items.is_empty());
            let items = if is_flat { item.items } else { Arc::default() };
            kept.extend((kept.len() < MOST_ITEMS).then_some(Self { items, ..item }));
        }
        Self { items: kept.into(), ..all }
    }

    /// Its items, or itself if it has none.
    pub(crate) fn elements(&self) -> &[Self] {
        if self.items.is_empty() { std::slice::from_ref(self) } else { &self.items }
    }

    /// Its text, split as a shell splits a variable with no quotes.
    pub(crate) fn words(&self) -> impl Iterator<Item = Self> {
        self.text.split_whitespace().map(|word| Self::text(word).tainted_by(self))
    }

    pub(crate) fn is_local(&self) -> bool {
        self.host.as_deref().is_some_and(places::is_local)
    }

    /// One of `all`, and there is no telling which.
    pub(crate) fn either(all: &[Self]) -> Self {
        let telling = all.iter().find(|one| one.is_open()).or(all.iter().find(|one| one.has(Taint::PATHS)));
        let first = telling.or(all.first()).cloned().unwrap_or_else(Self::unknown);
        let has_default = all.iter().any(|one| one.unset.is_none() && !one.text.is_empty());
        let one = all.iter().fold(first, Self::tainted_by);
        Self { unset: one.unset.filter(|_| !has_default), ..one }
    }

    /// As the new value of a variable. A fixed text is often set in one branch alone, so the old value may remain.
    pub(crate) fn replacing(self, old: &Self) -> Self {
        let is_fixed = !self.text.contains([HOLE, SAFE_HOLE]);
        if is_fixed && old.has(!Taint::PATHS) { Self::either(&[old.clone(), self]) } else { self }
    }

    pub(crate) fn called(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub(crate) fn keeping(self, taint: Taint) -> Self {
        Self { taint: self.taint & taint, ..self }
    }

    /// Whether some part of it could be any text at all.
    pub(crate) fn is_open(&self) -> bool {
        self.text.contains(HOLE)
    }

    /// Whether none of its text is known.
    pub(crate) fn is_opaque(&self) -> bool {
        self.text.chars().all(|c| c == HOLE || c == SAFE_HOLE || c.is_whitespace())
    }

    pub(crate) fn has(&self, taint: Taint) -> bool {
        self.taint.intersects(taint)
    }

    pub(crate) fn origin(&self) -> &str {
        self.origin.as_deref().unwrap_or("somewhere")
    }

    pub(crate) fn shown(&self) -> String {
        shown(&self.text)
    }
}

fn shown(text: &str) -> String {
    skillhold_model::text::clipped(&text.replace([HOLE, SAFE_HOLE], "…"), 100)
}
