//! Messages on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// Writes a line. Unlike `eprintln!` it does not panic if standard error is full or closed, so the command
/// keeps its own exit status.
pub fn note(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}
