//! What a launch that failed has to say.

use std::{fmt, time::Duration};

/// A place in a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The file.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl From<&std::panic::Location<'_>> for SourceLine {
    fn from(location: &std::panic::Location<'_>) -> Self {
        Self { file: location.file().into(), line: location.line() }
    }
}

/// A wait that outlasted its deadline.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct Timeout {
    /// The call that waited, as in `grid.sync`.
    pub call: String,
    /// Where it stands.
    pub at: SourceLine,
    /// Which wait of its grid, group or roster it was, from 1. Zero for any other wait.
    pub round: u32,
    /// The number of the flag, latch or task that was waited for.
    pub number: Option<u32>,
    /// The first block to give up.
    pub block: u32,
    /// The blocks that were waited for and were not waiting there too.
    pub missing_blocks: Vec<u32>,
    /// How long it waited.
    pub deadline: Duration,
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { call, at, round, block, deadline, .. } = self;
        write!(f, "block {block} gave up after {deadline:?} in `{call}` at {at}")?;
        if *round != 0 {
            write!(f, ", round {round}")?;
        }
        if let Some(number) = self.number {
            write!(f, ", waiting for number {number}")?;
        }
        if !self.missing_blocks.is_empty() {
            write!(f, ": {} never arrived", ranges("block", self.missing_blocks.iter().copied()))?;
        }
        write!(f, ". The simulator shows where each thread is; `deadline` allows a longer wait")
    }
}

/// A panic in a kernel.
#[derive(Clone, Debug, thiserror::Error)]
#[error("thread {thread} of block {block} panicked at {at}: {message}")]
pub struct Panic {
    /// The message. A GPU keeps it only if it has no formatted values.
    pub message: String,
    /// Where the panic stands.
    pub at: SourceLine,
    /// The block's rank.
    pub block: u32,
    /// The thread's rank in it.
    pub thread: u32,
}

/// A fault that the simulator found.
#[derive(Clone, Debug, thiserror::Error)]
#[error("in `{kernel}`: {report}\nReplay it with seed {seed} (GRIDSYNC_SEED={seed}).")]
pub struct Finding {
    /// The kernel's name.
    pub kernel: &'static str,
    /// The kind of fault.
    pub kind: FindingKind,
    /// Which threads did what, and where.
    pub report: String,
    /// The lines that the report names, in its order.
    pub lines: Vec<SourceLine>,
    /// The scheduler's seed.
    pub seed: u64,
}

/// The kinds of [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FindingKind {
    /// No thread can go on.
    Deadlock {
        /// The blocks that a wait across blocks is missing. Empty for a hang inside one block.
        missing_blocks: Vec<u32>,
    },
    /// Threads met at an aligned barrier from different places.
    DivergentBarrier,
    /// A warp instruction named a lane that does not take part.
    AbsentLane,
    /// An access fell outside its buffer.
    OutOfBounds,
    /// Two accesses, of which one writes, are not ordered.
    Race,
    /// Another rule of PTX was broken.
    Rule,
}

/// Ascending numbers as, for example, "blocks 0-3, 7".
pub fn ranges(noun: &str, numbers: impl IntoIterator<Item = u32>) -> String {
    let mut runs: Vec<(u32, u32)> = Vec::new();
    for number in numbers {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == number => *last = number,
            _ => runs.push((number, number)),
        }
    }
    if runs.is_empty() {
        return format!("no {noun}");
    }
    let plural = if matches!(runs[..], [(first, last)] if first == last) { "" } else { "s" };
    let text = |&(first, last): &(u32, u32)| {
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    };
    let mut shown: Vec<_> = runs.iter().take(12).map(text).collect();
    if runs.len() > shown.len() {
        shown.push("…".into());
    }
    format!("{noun}{plural} {}", shown.join(", "))
}

#[cfg(test)]
mod tests {
    use super::ranges;

    #[test]
    fn numbers_are_grouped() {
        assert_eq!(ranges("block", []), "no block");
        assert_eq!(ranges("block", [17]), "block 17");
        assert_eq!(ranges("thread", [0, 1, 2, 3, 7]), "threads 0-3, 7");
        assert!(ranges("block", (0..100).step_by(2)).ends_with("20, 22, …"));
    }
}
