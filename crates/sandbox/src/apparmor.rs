//! The AppArmor profile that lets Skillhold make user namespaces, which Ubuntu 24.04 and later forbid by default.

use std::path::Path;

/// For the program whose real path is `binary`.
pub fn apparmor_profile(binary: &Path) -> String {
    let escaped = |byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b' ' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(*byte).to_string(),
        // Any other could be a pattern, or end the name.
        _ => format!("\\x{byte:02x}"),
    };
    let path = String::from_iter(binary.as_os_str().as_encoded_bytes().iter().map(escaped));
    format!(
        "# Lets Skillhold make the user namespaces of its sandbox, and restricts nothing.\n\
         abi <abi/4.0>,\n\
         include <tunables/global>\n\n\
         profile skillhold \"{path}\" flags=(unconfined) {{\n  userns,\n\n  include if exists <local/skillhold>\n}}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_can_widen_the_profile() {
        let profile = apparmor_profile(Path::new("/my tools/**\"{a}/skillhold"));
        assert!(
            profile.contains(r#"profile skillhold "/my tools/\x2a\x2a\x22\x7ba\x7d/skillhold" flags"#),
            "{profile}"
        );
    }
}
