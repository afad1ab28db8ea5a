//! Why an operation failed.

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
#[derive(thiserror::Error)]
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
    /// An array is not a whole number of rows.
    #[error("{len} elements do not make whole rows of {width}")]
    Width {
        /// The array's length.
        len: usize,
        /// A row's.
        width: usize,
    },
    /// A tolerance is not between zero and one.
    #[error("the tolerance is {0}; it is relative, and must be above 0 and below 1")]
    Tolerance(f64),
    /// Compressed rows do not make a matrix.
    #[error(transparent)]
    Matrix(#[from] crate::sparse::MatrixError),
    /// The matrix does not suit the method.
    #[error(transparent)]
    Unfit(#[from] crate::sparse::Unfit),
    /// An iteration ended without an answer.
    #[error(transparent)]
    Unsolved(#[from] crate::sparse::Unsolved),
}

/// The message, as `main` and `unwrap` print an error in this form.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

pub(crate) fn check_length(what: &'static str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected { Ok(()) } else { Err(Error::Length { what, expected, actual }) }
}
