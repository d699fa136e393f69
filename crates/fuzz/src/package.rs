//! A whole source: marketplaces, plugins, dependencies, and the paths by which skills point at other files.

use skillhold_app::context::Approval;
use skillhold_app::installer::{self, AddOptions};
use skillhold_app::inventory;
use skillhold_store::Item;

use crate::files::split;
use crate::project::Project;

pub(crate) fn what_is_added_has_no_drift_and_is_undone_whole(input: &[u8]) -> bool {
    let project = Project::new();
    split(input).iter().for_each(|(path, text)| project.write(&format!("../source/{path}"), text.as_bytes()));
    let files = || {
        let item = Item::read_without_litter(&project.path("")).unwrap();
        item.as_folder().unwrap().digest()
    };
    let before = files();
    let mut was_added = false;
    for plugins in [vec![], vec!["*".to_owned()]] {
        let hosts = ["claude", "codex"].map(|host| host.parse().unwrap()).into();
        let add = AddOptions { source: "../source".into(), hosts, plugins, ..AddOptions::default() };
        if installer::add(&project.context(), &add, Approval::Yes.into()).is_ok() && files() != before {
            was_added = true;
            let statuses = inventory::status(&project.context(), &[]).unwrap();
            assert!(statuses.iter().all(|skill| !skill.state.is_drift()), "{statuses:?}");
            installer::undo(&project.context(), Approval::Yes.into()).unwrap();
        }
        assert_eq!(files(), before);
    }
    was_added
}
