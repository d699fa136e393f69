//! What is found in text as text: in pages, and in any file whatever its language.

pub(crate) mod hidden;
pub(crate) mod instructions;
pub(crate) mod orders;
pub(crate) mod page;
pub(crate) mod passwords;
pub(crate) mod secrets;
