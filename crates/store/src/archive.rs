//! Files as an archive that depends on nothing but their names, bytes and executable bits.

use std::io::{self, Cursor, Write};

use skillhold_model::Result;
use zip::write::SimpleFileOptions;

use crate::{File, FileKind};

/// The start of 1980, before which a ZIP has no dates.
const EPOCH: u64 = 315_532_800;

fn mode(file: &File) -> u32 {
    if file.kind == FileKind::Executable { 0o755 } else { 0o644 }
}

/// Nothing is compressed, since compressors differ between versions.
pub fn zip<'a>(files: impl IntoIterator<Item = (String, &'a File)>) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, file) in files {
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored)
            .last_modified_time(zip::DateTime::DEFAULT)
            .unix_permissions(mode(file));
        zip.start_file(&name, options).map_err(io::Error::other)?;
        file.copy_as_planned(&name, &mut zip)?;
    }
    Ok(zip.finish().map_err(io::Error::other)?.into_inner())
}

pub fn tar<'a>(files: impl IntoIterator<Item = (String, &'a File)>) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, file) in files {
        let mut header = tar::Header::new_gnu();
        let mut bytes = Vec::new();
        file.copy_as_planned(&name, &mut bytes)?;
        header.set_size(file.blob.size());
        header.set_mode(mode(file));
        header.set_mtime(EPOCH);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, name, bytes.as_slice())?;
    }
    Ok(tar.into_inner()?)
}

pub fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}
