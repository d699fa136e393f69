//! A patch as the project keeps it: written from any edit, and read from any text.

use skillhold_app::context::Approval;
use skillhold_app::installer;
use skillhold_install::PATCHES;

use crate::project::{Project, skill};

pub(crate) fn it_brings_an_edit_back(input: &[u8]) -> bool {
    let project = Project::new();
    project.add().unwrap();
    let folder = format!(".claude/skills/{}", skill());
    let edited = ["ask.sh", "notes/new.txt"].map(|file| format!("{folder}/{file}"));
    edited.iter().for_each(|file| project.write(file, input));
    let sync = || installer::sync(&project.context(), false, false, Approval::Yes.into());

    // A patch is blind to line ends.
    let without_cr = |bytes: &[u8]| Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != b'\r'));
    let is_kept = installer::patch(&project.context(), &[skill().to_string()], false, Approval::Yes.into()).is_ok();
    if is_kept {
        fs_err::remove_dir_all(fs_err::canonicalize(project.path(&folder)).unwrap()).unwrap();
        sync().unwrap();
        edited.iter().for_each(|file| assert_eq!(without_cr(&project.read(file)), without_cr(input)));
    }
    project.write(&format!("{PATCHES}/{}.patch", skill()), input);
    sync().ok();
    is_kept
}
