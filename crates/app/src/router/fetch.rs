//! `model fetch`.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillhold_install::download;
use skillhold_model::{Code, Error, Result, err, limits};
use skillhold_route::model::{EmbeddingModel, ModelFile, PARTS, REPOSITORY, REVISION};

use crate::context::{Context, read_within};

const HUB: &str = "https://huggingface.co";

#[derive(Debug, Serialize)]
pub struct FetchedModel {
    pub model: &'static str,
    pub revision: &'static str,
    pub path: PathBuf,
    /// 0 if the model was there already.
    pub fetched_bytes: usize,
}

/// Gets the embedding model from `folder`, or else from `hub`, or else from Hugging Face.
pub fn fetch_model(cx: &Context<'_>, folder: Option<&Path>, hub: Option<&str>) -> Result<FetchedModel> {
    let model = EmbeddingModel::in_cache(&cx.settings.folders.cache);
    let mut fetched_bytes = 0;
    for part in PARTS.into_iter().filter(|part| model.read(*part).is_err()) {
        let bytes = match folder {
            Some(folder) => copy(part, &cx.settings.cwd.join(folder))?,
            None => download_part(cx, part, hub.unwrap_or(HUB))?,
        };
        model.write(part, &bytes)?;
        fetched_bytes += bytes.len();
    }
    Ok(FetchedModel { model: REPOSITORY, revision: REVISION, path: model.folder, fetched_bytes })
}

fn download_part(cx: &Context<'_>, part: ModelFile, hub: &str) -> Result<Vec<u8>> {
    let otherwise = "`--from FOLDER` takes it from a folder, and HF_ENDPOINT names a mirror";
    if cx.settings.offline {
        let message = "the model is not on this machine, and `--offline` forbids a download";
        return Err(Error::new(Code::Offline, message).hint(otherwise));
    }
    let url = format!("{}/{REPOSITORY}/resolve/{REVISION}/{}", hub.trim_end_matches('/'), part.path);
    let mut bytes = Vec::new();
    let read = download(&url, limits::MODEL_BYTES, cx.ui).and_then(|mut body| Ok(body.read_to_end(&mut bytes)?));
    read.and_then(|_| part.check(&bytes, &url)).map_err(|error| error.recode(Code::Network).hint(otherwise))?;
    Ok(bytes)
}

/// Reads `part` from a clone of the model's repository, or from a folder that has its files side by side.
fn copy(part: ModelFile, folder: &Path) -> Result<Vec<u8>> {
    let path = [part.path, part.file_name()].into_iter().map(|name| folder.join(name)).find(|path| path.is_file());
    let path = path.ok_or_else(|| {
        err!(BadModel, "there is no {} in {}", part.path, folder.display())
            .hint(format!("give a folder with the files of {REPOSITORY} at {REVISION}"))
    })?;
    let bytes = read_within(&path, limits::MODEL_BYTES, &path.display().to_string())?;
    part.check(&bytes, path.display()).map(|()| bytes)
}
