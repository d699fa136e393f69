//! How a value marks the parts that are not known, and where they come from.

/// Stands in the text for a part that is not known.
pub(crate) const HOLE: char = '\u{1}';
/// The same for a part that is quoted for a shell, or is a number.
pub(crate) const SAFE_HOLE: char = '\u{2}';

bitflags::bitflags! {
    /// Where some part of a value comes from.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Taint: u16 {
        /// The script's arguments or standard input.
        const INPUT = 1;
        const DOWNLOAD = 1 << 1;
        const DECODED = 1 << 2;
        /// What a file of credentials holds.
        const CREDENTIALS = 1 << 3;
        /// The whole environment, or a whole `.env` file.
        const SETTINGS = 1 << 4;
        /// It is the path of one of these.
        const CREDENTIALS_PATH = 1 << 5;
        const SETTINGS_PATH = 1 << 6;
        const STARTUP_PATH = 1 << 7;
        /// A whole folder, such as the repository.
        const FOLDER = 1 << 8;
        /// The commands that the user has typed.
        const HISTORY = 1 << 9;
        /// It is a hash of the rest.
        const DIGEST = 1 << 10;

        const PATHS = Self::CREDENTIALS_PATH.bits() | Self::SETTINGS_PATH.bits() | Self::STARTUP_PATH.bits();
        const SECRETS = Self::CREDENTIALS.bits() | Self::SETTINGS.bits();
        const PRIVATE = Self::FOLDER.bits() | Self::HISTORY.bits();
    }
}
