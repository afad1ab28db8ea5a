//! What an iterative method is asked, and what it answers.

use std::time::Duration;

/// When to stop. The default is a tolerance of 10⁻¹⁰, and at most 100,000 iterations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    pub(super) tolerance: f64,
    pub(super) max_iterations: u32,
}

impl Default for Stop {
    fn default() -> Self {
        Self { tolerance: 1e-10, max_iterations: 100_000 }
    }
}

impl Stop {
    /// Sets the largest [relative residual](Report::residual) that counts as an answer.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the most iterations.
    #[must_use]
    pub fn max_iterations(self, max_iterations: u32) -> Self {
        Self { max_iterations, ..self }
    }
}

/// How an iteration went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The number of iterations.
    pub iterations: u32,
    /// `|b − Ax| / |b|`, or `|Av − λv| / |λv|`, in the 2-norm, recomputed after the launch, as if in twice the precision.
    pub residual: f64,
    /// The launch's time by the card's timer. A simulator has none.
    pub time: Option<Duration>,
}

/// The answer of [`Solver::solve`](super::Solver::solve).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// x.
    pub vector: Vec<f64>,
    /// Its residual is within the tolerance.
    pub report: Report,
}

/// The answer of [`Solver::power`](super::Solver::power).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Eigenpair {
    /// The eigenvalue of largest magnitude, with its sign.
    pub eigenvalue: f64,
    /// Its vector, of length 1, with its largest element positive.
    pub vector: Vec<f64>,
    /// Its residual is within the tolerance.
    pub report: Report,
}

/// Why a method was not begun. The messages count rows and columns from 1, as files do, and the fields
/// from 0.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its fields are")]
pub enum Unfit {
    /// The matrix is not square, or has no rows.
    #[error("the matrix is {rows} × {columns}; it must be square, and not empty")]
    Shape { rows: usize, columns: usize },
    /// Conjugate gradient needs a symmetric matrix.
    #[error(
        "the matrix is not symmetric, as conjugate gradient needs: ({}, {}) is {value}, and ({1}, {0}) \
         is {mirrored}, counting from 1", row + 1, column + 1
    )]
    NotSymmetric { row: usize, column: usize, value: f64, mirrored: f64 },
    /// Conjugate gradient needs a positive definite matrix, and so a positive diagonal in each row that is not all zeros.
    #[error(
        "the matrix is not positive definite, as conjugate gradient needs: the diagonal of row {} (from 1) is \
         {value}", row + 1
    )]
    Diagonal { row: usize, value: f64 },
    /// The right-hand side holds a NaN or an infinity.
    #[error("the right-hand side is {value} in row {} (from 1)", row + 1)]
    RightHandSide { row: usize, value: f64 },
    /// The vector to start from does.
    #[error("the vector to start from is {value} in row {} (from 1)", row + 1)]
    Start { row: usize, value: f64 },
}

/// An iteration that ended without an answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[error("{cause} (after {} iterations, at a relative residual of {:.2e})", report.iterations, report.residual)]
pub struct Unsolved {
    /// Why.
    pub cause: Cause,
    /// How far it got.
    pub report: Report,
    /// The x or the eigenvector that it got to, which has the report's residual. It need not be finite.
    pub vector: Vec<f64>,
    /// The eigenvalue that power iteration got to.
    pub eigenvalue: Option<f64>,
}

/// Why an iteration ended without an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Conjugate gradient ran out of iterations.
    #[error("no convergence: allow more iterations, or a larger tolerance")]
    Limit,
    /// Power iteration ran out of iterations.
    #[error(
        "no convergence: the two largest eigenvalues are close in magnitude, and need more \
         iterations, or are an opposite or complex pair, which power iteration cannot separate"
    )]
    NoDominance,
    /// Conjugate gradient met a direction p with pᵀAp < 0.
    #[error("breakdown: the matrix is not positive definite")]
    NotPositiveDefinite,
    /// Power iteration reached the zero vector.
    #[error("breakdown: a product was zero, so the matrix has no dominant eigenvalue")]
    Vanished,
    /// A number overflowed, or became NaN.
    #[error("a number overflowed or became NaN")]
    NotFinite,
    /// Rounding keeps the residual above the tolerance.
    #[error("no convergence: rounding keeps the residual above the tolerance; allow a larger one")]
    Stagnated,
    /// Conjugate gradient met a direction p for which pᵀAp is zero, to within rounding.
    #[error(
        "breakdown: the matrix is probably singular, and the system has no solution. If its rows sum to \
         zero, as those of a Neumann or graph Laplacian do, b must sum to zero too: subtract its mean"
    )]
    Singular,
}
