//! `model fetch`.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::download;
use skillhold_model::{Code, Error, Result, err, limits};
use skillhold_route::model::{EmbeddingModel, ModelFile, ModelProfile, ModelSpec};

use crate::context::{Context, read_within};

const HUB: &str = "https://huggingface.co";

#[derive(Debug, Serialize)]
pub struct FetchedModels {
    /// The first of `models`, but with the bytes of all.
    #[serde(flatten)]
    pub summary: FetchedModel,
    pub models: Vec<FetchedModel>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FetchedModel {
    pub name: &'static str,
    pub model: &'static str,
    pub revision: &'static str,
    pub path: PathBuf,
    /// 0 if the model was there already.
    pub fetched_bytes: usize,
}

/// Gets the embedding model `only`, or all, from `folder`, or else from `hub`, or else from Hugging Face. A folder has
/// one model, and is asked for no other.
pub fn fetch_model(
    cx: &Context<'_>,
    only: Option<ModelProfile>,
    folder: Option<&Path>,
    hub: Option<&str>,
) -> Result<FetchedModels> {
    let folder = folder.map(|folder| cx.settings.cwd.join(folder));
    let only = only.or_else(|| folder.as_deref().map(profile_in));
    let wanted = ModelProfile::ALL.into_iter().filter(|profile| only.is_none_or(|only| only == *profile));
    let models = wanted.map(|profile| fetch_one(cx, profile, folder.as_deref(), hub.unwrap_or(HUB)));
    let models = models.collect::<Result<Vec<_>>>()?;
    let first = models.first().cloned().ok_or_else(|| err!(Internal, "no model was asked for"))?;
    let summary = FetchedModel { fetched_bytes: models.iter().map(|model| model.fetched_bytes).sum(), ..first };
    Ok(FetchedModels { summary, models })
}

fn fetch_one(cx: &Context<'_>, profile: ModelProfile, folder: Option<&Path>, hub: &str) -> Result<FetchedModel> {
    let model = EmbeddingModel::in_cache(&cx.settings.folders.cache, profile);
    let ModelSpec { name, repository, revision, files, .. } = profile.spec();
    let mut fetched_bytes = 0;
    for file in files.iter().copied().filter(|file| model.read(*file).is_err()) {
        let bytes = match folder {
            Some(folder) => copy(profile, file, folder)?,
            None => download_file(cx, profile, file, hub)?,
        };
        model.write(file.file_name(), &bytes)?;
        fetched_bytes += bytes.len();
    }
    cx.ui.working(&format!("Preparing the {name} model"));
    model.repair()?;
    Ok(FetchedModel { name, model: repository, revision, path: model.folder, fetched_bytes })
}

fn download_file(cx: &Context<'_>, profile: ModelProfile, file: ModelFile, hub: &str) -> Result<Vec<u8>> {
    let ModelSpec { name, repository, revision, .. } = profile.spec();
    let otherwise = "`--from FOLDER` takes it from a folder, HF_ENDPOINT names a mirror, and `model fetch NAME` gets one \
                     model alone";
    if cx.settings.offline {
        let message = format!("the {name} model is not on this machine, and `--offline` forbids a download");
        return Err(Error::new(Code::Offline, message).hint(otherwise));
    }
    let url = format!("{}/{repository}/resolve/{revision}/{}", hub.trim_end_matches('/'), file.path);
    let mut bytes = Vec::new();
    let read = download(&url, limits::MODEL_BYTES, cx.ui).and_then(|mut body| Ok(body.read_to_end(&mut bytes)?));
    let checked = read.and_then(|_| profile.check(file, &bytes, &url));
    checked.map(|()| bytes).map_err(|error| error.recode(Code::Network).hint(otherwise))
}

/// Where `file` is in a clone of the model's repository, or in a folder that has its files side by side.
fn place_of(file: ModelFile, folder: &Path) -> Option<PathBuf> {
    [file.path, file.file_name()].into_iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// The model whose files `folder` has, or else the one whose files it is said to lack.
fn profile_in(folder: &Path) -> ModelProfile {
    let is_there = |profile: &ModelProfile| profile.spec().files.iter().all(|file| place_of(*file, folder).is_some());
    ModelProfile::ALL.into_iter().find(is_there).unwrap_or(ModelProfile::English)
}

fn copy(profile: ModelProfile, file: ModelFile, folder: &Path) -> Result<Vec<u8>> {
    let ModelSpec { repository, revision, .. } = profile.spec();
    let path = place_of(file, folder).ok_or_else(|| {
        err!(BadModel, "there is no {} in {}", file.path, folder.display())
            .hint(format!("give a folder with the files of {repository} at {revision}"))
    })?;
    let bytes = read_within(&path, limits::MODEL_BYTES, &path.display().to_string())?;
    profile.check(file, &bytes, path.display()).map(|()| bytes)
}
