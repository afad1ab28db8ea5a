//! An error as Python will raise it.

use gridsync_launch::{Error, FindingKind};

/// An exception that is yet to be made.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The name of its class, in `gridsync` or among Python's own.
    pub class: String,
    /// Its message.
    pub message: String,
}

impl Failure {
    /// One of this class.
    pub fn new(class: &str, message: impl ToString) -> Self {
        Self { class: class.into(), message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(class_of(&error), error)
    }
}

fn class_of(error: &Error) -> &'static str {
    match error {
        Error::Trapped(cause) => class_of(cause),
        Error::Panic(_) => "Panic",
        Error::Timeout(_) => "Hang",
        Error::Simulation(it) if matches!(it.kind, FindingKind::Deadlock { .. }) => "Hang",
        Error::Simulation(_) => "Finding",
        Error::Plan { .. } | Error::Argument { .. } | Error::NoneLeft { .. } => "ValueError",
        _ if error.is_out_of_memory() => "MemoryError",
        _ => "Error",
    }
}
