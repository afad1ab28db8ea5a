//! Messages on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

/// Writes a line. Unlike `eprintln!` it does not panic if standard error is full or closed, so the command
/// keeps its own exit status.
pub fn note(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// The context of an error in an input file.
pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
