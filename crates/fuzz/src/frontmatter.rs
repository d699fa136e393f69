//! `SKILL.md`, and its repair.

use skillhold_model::{SkillFile, SkillName};

pub(crate) fn a_repair_is_final_and_keeps_the_meaning(input: &[u8]) -> bool {
    let Ok(mut first) = SkillFile::parse(input) else { return false };
    let installed = |file: &SkillFile| {
        let again = file.repaired().map_or_else(|| SkillFile::parse(input), |text| SkillFile::parse(text.as_bytes()));
        let again = again.unwrap();
        assert_eq!(again.repairs, []);
        assert_eq!(again.frontmatter_as_json(), file.frontmatter_as_json());
        assert_eq!((&again.name, &again.description, &again.body), (&file.name, &file.description, &file.body));
        again
    };
    let description = installed(&first).description;

    let name: SkillName = "another-name".parse().unwrap();
    if let Ok(upload) = first.for_upload(&name, Some(&["name", "description"])) {
        let upload = SkillFile::parse(upload.as_bytes()).unwrap();
        assert_eq!((upload.keys.len(), &upload.description, upload.repairs.len()), (2, &description, 0));
    }
    if first.set_name(&name).is_ok() {
        let renamed = installed(&first);
        assert!(first.keys.iter().all(|key| renamed.keys.contains(key)), "a key is lost");
        assert_eq!(renamed.description, description);
    }
    true
}
