//! `model fetch` and `index`.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::download;
use skillhold_model::{Class, Code, Error, Result, limits};
use skillhold_route::Embedder;
use skillhold_route::model::{Model, PARTS, Part, REPOSITORY, REVISION};
use skillhold_store::disk::Guard;

use super::{Effort, Router, shelf};
use crate::App;

const HUB: &str = "https://huggingface.co";

#[derive(Debug, Serialize)]
pub struct Fetched {
    pub model: &'static str,
    pub revision: &'static str,
    pub path: PathBuf,
    /// 0 if the model was there already.
    pub fetched_bytes: usize,
}

#[derive(Debug, Serialize)]
pub struct Indexed {
    /// How many skills can be offered.
    pub skills: usize,
    pub has_model: bool,
    /// How many vectors were made now, and how many skills still have none.
    pub embedded: usize,
    pub pending: usize,
    /// How many locked skills are not installed as locked.
    pub unsynced: usize,
    pub unreadable: Vec<String>,
}

impl Indexed {
    pub fn trouble(&self) -> Option<Class> {
        (!self.unreadable.is_empty()).then_some(Class::Finding)
    }
}

impl App<'_> {
    /// Gets the embedding model from `folder`, or else from `hub`, or else from Hugging Face.
    pub fn fetch_model(&self, folder: Option<&Path>, hub: Option<&str>) -> Result<Fetched> {
        let (model, mut fetched_bytes) = (Model::in_cache(&self.settings.folders.cache), 0);
        for part in PARTS.into_iter().filter(|part| model.read(*part).is_err()) {
            let bytes = match folder {
                Some(folder) => copy(part, &self.settings.cwd.join(folder))?,
                None => self.download(part, hub.unwrap_or(HUB))?,
            };
            model.write(part, &bytes)?;
            fetched_bytes += bytes.len();
        }
        Ok(Fetched { model: REPOSITORY, revision: REVISION, path: model.folder, fetched_bytes })
    }

    fn download(&self, part: Part, hub: &str) -> Result<Vec<u8>> {
        let otherwise = "`--from FOLDER` takes it from a folder, and HF_ENDPOINT names a mirror";
        if self.settings.offline {
            return Err(Error::new(
                Code::Offline,
                "the model is not on this machine, and `--offline` forbids a download",
            )
            .hint(otherwise));
        }
        let (url, mut bytes) =
            (format!("{}/{REPOSITORY}/resolve/{REVISION}/{}", hub.trim_end_matches('/'), part.path), Vec::new());
        let read = download(&url, limits::MODEL_BYTES, self.ui).and_then(|mut body| Ok(body.read_to_end(&mut bytes)?));
        read.and_then(|_| part.check(&bytes, &url)).map_err(|error| error.recode(Code::Network).hint(otherwise))?;
        Ok(bytes)
    }
}

/// Reads `part` from a clone of the model's repository, or from a folder that has its files side by side.
fn copy(part: Part, folder: &Path) -> Result<Vec<u8>> {
    let path = [part.path, part.file_name()].into_iter().map(|name| folder.join(name)).find(|path| path.is_file());
    let path = path.ok_or_else(|| {
        Error::new(Code::BadModel, format!("there is no {} in {}", part.path, folder.display()))
            .hint(format!("give a folder with the files of {REPOSITORY} at {REVISION}"))
    })?;
    limits::MODEL_BYTES.check(fs_err::metadata(&path)?.len(), &path.display().to_string())?;
    let bytes = fs_err::read(&path)?;
    part.check(&bytes, path.display()).map(|()| bytes)
}

impl Router<'_> {
    /// Brings the indexes fully up to date, vectors too.
    pub fn index(&mut self) -> Result<Indexed> {
        self.refresh_with(Effort::Thorough)?;
        let has_model = self.model.is_present();
        let embedded = if has_model { self.embed()? } else { 0 };
        let notes = || self.shelves.iter().map(|shelf| &shelf.note);
        Ok(Indexed {
            skills: self.ranker.skills(),
            has_model,
            embedded,
            pending: self.ranker.pending(),
            unsynced: notes().map(|note| note.unsynced).sum(),
            unreadable: notes().flat_map(|note| note.unreadable.clone()).collect(),
        })
    }

    /// Whether there is a model, and skills that it has not embedded.
    pub fn has_pending_vectors(&mut self) -> bool {
        self.ranker.load_vectors(&self.model);
        (self.ranker.pending() > 0 || self.lineup.lacks_vectors()) && self.model.is_present()
    }

    /// Makes the vectors that are pending, unless another server is at it.
    pub fn embed_in_background(&mut self) -> Result<()> {
        if let Some(_turn) = self.model.is_present().then(|| Guard::if_free(&self.model.folder)).transpose()?.flatten()
        {
            self.refresh()?;
            self.embed()?;
        }
        Ok(())
    }

    fn embed(&mut self) -> Result<usize> {
        self.load_embedder()?;
        let app = self.app;
        let progress = |done, all| app.ui.working(&format!("Embedding skills: {done} of {all}"));
        let read = |entry: &_| shelf::pages(&app.store, entry).ok();
        let embed = |embedder: &Embedder| self.ranker.embed(&self.model, |text| embedder.embed(text), read, progress);
        let made = self.embedder.as_ref().map_or(Ok(0), embed)?;
        let lessons = self.lineup.lessons();
        let missing = self.memory.recall(&self.model, lessons.iter().map(String::as_str));
        self.memorise(&missing)?;
        self.memory.keep(&self.model, missing).map(|()| made)
    }
}
