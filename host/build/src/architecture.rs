//! What PTX is compiled for.

use std::fmt;

/// As in `90`, or `90a`, which has the instructions that later cards lack, and runs on sm_90 alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Architecture {
    pub(crate) number: u32,
    specific: bool,
}

impl Architecture {
    /// The one that later cards run too.
    pub(crate) const fn plain(number: u32) -> Self {
        Self { number, specific: false }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        match name.trim().strip_suffix('a') {
            // Hopper was the first to have such a target.
            Some(number) => number
                .parse()
                .ok()
                .filter(|&it| it >= 90)
                .map(|number| Self { number, specific: true }),
            None => name.trim().parse().ok().map(Self::plain),
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, if self.specific { "a" } else { "" })
    }
}
