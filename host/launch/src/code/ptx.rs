//! Compiled kernels, embedded in the program.

/// The PTX of one kernel crate, for one or more architectures. Made by
/// [`include_ptx!`](crate::include_ptx).
#[derive(Clone, Copy, Debug)]
pub struct Ptx(&'static [&'static str]);

/// The [`Ptx`] that `gridsync-build` made, in this package's build script, of the kernel crate with
/// this package name. To name it, use a `static`: each use of a `const` can embed the text again.
#[macro_export]
macro_rules! include_ptx {
    ($name:literal) => {{
        // The included file reads it.
        const NAME: &str = $name;
        const TEXTS: &[&str] = include!(concat!(
            env!("OUT_DIR", "`include_ptx!` needs a build.rs that calls `gridsync_build::Builder`"),
            "/gridsync-ptx.rs"
        ));
        // SAFETY: the builder compiled it from Rust source in this package's build.
        unsafe { $crate::Ptx::new(TEXTS) }
    }};
}

impl Ptx {
    /// No PTX, for a program that only simulates.
    pub const NONE: Self = Self(&[]);

    /// PTX that was compiled some other way: a text for each architecture.
    ///
    /// # Safety
    /// Each text was compiled from the source of the kernels that will be looked up in it.
    pub const unsafe fn new(texts: &'static [&'static str]) -> Self {
        Self(texts)
    }

    /// The architectures that there is a text for: 90 is sm_90.
    pub fn architectures(&self) -> Vec<u32> {
        self.0.iter().filter_map(|text| target(text)).map(|(number, _)| number).collect()
    }

    /// The text that a card of this architecture runs: the newest that is not newer than it. One for
    /// `sm_90a` runs on sm_90 alone, and one for `sm_100f` within its generation.
    pub fn text(&self, architecture: u32) -> Option<&'static str> {
        self.best(architecture, |_| true)
    }

    /// As [`text`](Self::text), among those that are `allowed`.
    pub(crate) fn best(
        &self,
        architecture: u32,
        allowed: impl Fn(&str) -> bool,
    ) -> Option<&'static str> {
        let runs = |(number, reach)| match reach {
            Reach::Later => number <= architecture,
            Reach::Family => number <= architecture && number / 10 == architecture / 10,
            Reach::Itself => number == architecture,
        };
        let fits = |text: &&str| target(text).is_some_and(runs) && allowed(text);
        self.0.iter().copied().filter(fits).max_by_key(|text| target(text))
    }
}

/// The cards that can run a text, besides those of its own architecture. A narrower one has more instructions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Later,
    Family,
    Itself,
}

/// What follows the directive `name` in a text's header.
pub(crate) fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.trim().strip_prefix(name))
}

fn target(text: &str) -> Option<(u32, Reach)> {
    let rest = directive(text, ".target sm_")?;
    let (number, suffix) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    let reach = match suffix.chars().next() {
        Some('a') => Reach::Itself,
        Some('f') => Reach::Family,
        _ => Reach::Later,
    };
    Some((number.parse().ok()?, reach))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_gets_the_newest_text_that_it_can_run() {
        let ptx = Ptx(&[".target sm_90\n", "//\n.target sm_75, debug\n"]);
        let chosen = [70, 75, 89, 90, 120].map(|card| Some(target(ptx.text(card)?)?.0));
        assert_eq!(chosen, [None, Some(75), Some(75), Some(90), Some(90)]);
    }

    #[test]
    fn a_text_with_a_suffix_stays_with_its_own_cards() {
        let ptx = Ptx(&[".target sm_90a", ".target sm_90", ".target sm_100f"]);
        let chosen = [90, 100, 103, 120].map(|card| &ptx.text(card).unwrap()[8..]);
        assert_eq!(chosen, ["sm_90a", "sm_100f", "sm_100f", "sm_90"]);
        assert_eq!(Ptx(&[".target sm_90a"]).text(100), None);
    }
}
