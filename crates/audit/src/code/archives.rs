//! What goes into an archive, and what comes out of one.

use super::sinks::file_name;
use crate::scan::ScanState;
use crate::value::{Taint, Value, places};

/// The key of the folder that the code started in.
const HERE: &str = "./";
const RUNNABLE: [&str; 6] = [".sh", ".ps1", ".exe", ".bin", ".run", ".bat"];

fn folder_key(folder: &str) -> String {
    format!("{}/", folder.trim_end_matches('/').rsplit('/').next().unwrap_or(folder))
}

impl ScanState {
    /// Reads `path` with all that is under it.
    pub(super) fn packs(&mut self, path: &Value) -> Value {
        let content = Value::mixed([&self.reads(path)]);
        let whole = match self.folder.as_ref().filter(|_| places::is_here(&path.text)).unwrap_or(path) {
            home if places::is_everything(&home.text) => "the home folder",
            here if places::is_here(&here.text) => "the whole project",
            unknown if unknown.is_opaque() => "a whole folder",
            _ => return content,
        };
        content.tainted_by(&Value::from(Taint::FOLDER, whole))
    }

    /// With no `folder`, it is unpacked where the code is.
    pub(super) fn unpacks(&mut self, archive: &Value, folder: Option<&Value>) {
        if archive.has(Taint::DOWNLOAD) {
            let key = folder.or(self.folder.as_ref()).map_or(HERE.to_owned(), |folder| folder_key(&folder.text));
            self.files.insert(key, Value::mixed([archive]));
        }
    }

    /// The download that the file at `path` came out of, if it is in a folder that one was unpacked into.
    pub(super) fn unpacked_at(&mut self, path: &Value) -> Option<Value> {
        let name = file_name(path)?;
        let is_relative = path.text.starts_with(|c: char| c == '.' || c.is_alphanumeric());
        let start = self.folder.as_ref().filter(|_| is_relative).map_or("", |folder| &folder.text);
        let whole = format!("{start}/{}", path.text);
        let folders = whole.rsplit('/').skip(1).filter(|part| !["", "."].contains(part));
        if let Some(found) = folders.map(folder_key).find_map(|key| self.stored(&key)) {
            return Some(found);
        }
        // The project's and the skill's own scripts are here too, and data is unpacked for those to read.
        let is_program = !name.contains('.')
            || RUNNABLE.iter().any(|end| name.ends_with(end))
            || ["install", "setup"].iter().any(|start| name.starts_with(start));
        // Only the first is taken for the archive's, since the code goes on to build and run its own.
        (is_relative && is_program && !path.text.contains("scripts/")).then(|| self.files.remove(HERE))?
    }
}
