//! Why an operation failed.

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device, or a launch on it, failed.
    #[error(transparent)]
    Launch(#[from] gridsync_launch::Error),
    /// A buffer has the wrong length.
    #[error("{what} has {actual} elements, and needs {expected}")]
    Length {
        /// Which buffer.
        what: &'static str,
        /// The length that it needs.
        expected: usize,
        /// Its length.
        actual: usize,
    },
}

pub(crate) fn check_length(what: &'static str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(Error::Length { what, expected, actual }) }
}
