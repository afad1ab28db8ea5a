//! What the launcher reads in PTX, and the one change that it makes.

#![cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a card reads PTX"))]

use gridsync_device::abi::{ENTRY_MARK, HINT_MARK, VERSION};
use std::{borrow::Cow, collections::HashMap};

/// One kernel of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The hash of its signature, if this release's `#[kernel]` made it.
    pub(crate) signature: Option<u32>,
    /// Whether it, or any function that it might call, has a barrier with a count of threads.
    pub(crate) counts_threads: bool,
}

/// The kernels of `text`, by name.
pub(crate) fn entries(text: &str) -> HashMap<&str, Entry> {
    let mark = format!("{ENTRY_MARK} {VERSION} ");
    let (mut entries, mut functions) = (HashMap::new(), Entry::default());
    let mut current = &mut functions;
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        if let Some((_, rest)) = code.split_once(".entry ") {
            current = entries.entry(rest.split('(').next().unwrap_or(rest).trim()).or_default();
        } else if code.contains(".func ") {
            current = &mut functions;
        } else if let Some((_, numbers)) = line.split_once(&mark) {
            current.signature = numbers.split(' ').next().and_then(|hash| hash.parse().ok());
        } else if code.contains("bar") {
            current.counts_threads |= code.split(';').any(is_counted_barrier);
        }
    }
    entries.values_mut().for_each(|entry| entry.counts_threads |= functions.counts_threads);
    entries
}

fn is_counted_barrier(statement: &str) -> bool {
    let is_barrier = |word: &&str| word.starts_with("bar.") || word.starts_with("barrier.");
    // The count follows the id. A reduction also has a result and a vote.
    let opcode = statement.split([' ', '\t', '{']).find(is_barrier);
    opcode.is_some_and(|opcode| {
        statement.matches(',').count() > if opcode.contains(".red") { 2 } else { 0 }
    })
}

/// `text` with its hints turned on. If it has any, the result needs a driver for CUDA 13.
pub fn with_hints(text: &str) -> Cow<'_, str> {
    let version = text.lines().find(|line| line.starts_with(".version "));
    let Some(version) = version.filter(|_| text.contains(HINT_MARK)) else { return text.into() };
    let hinted = text.replace(HINT_MARK, ".pragma");
    match version.split([' ', '.']).find_map(|word| word.parse::<u32>().ok()) {
        Some(9..) => hinted.into(),
        _ => hinted.replacen(version, ".version 9.0", 1).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_counts_only_for_its_own_entry_and_release() {
        let entries = entries(
            ".entry a(\n)\n.entry ab(\n// gridsync entry 1 42 0 0\n.entry c(\n// gridsync entry 0 42 0 0\n",
        );
        assert_eq!(["a", "ab", "c"].map(|name| entries[name].signature), [None, Some(42), None]);
    }

    #[test]
    fn only_a_barrier_with_a_count_is_counted() {
        for (code, counted) in [
            ("bar.sync \t0;", false),
            ("barrier.sync 0; // bar.sync 1, 64", false),
            ("bar.warp.sync %r1;", false),
            ("barrier.cluster.wait.acquire;", false),
            ("mbarrier.init.shared.b64 [%rd1], 32;", false),
            ("bar.red.or.pred %p1, 0, %p2;", false),
            ("@%p1 bar.sync \t9, 64;", true),
            ("barrier.arrive %r1, %r2;", true),
            ("{ .reg .pred p, q; barrier.red.or.pred q, %r1, %r2, p; }", true),
        ] {
            let text = format!(".entry a(\n{code}\n.entry b(\n");
            assert_eq!(
                ["a", "b"].map(|name| entries(&text)[name].counts_threads),
                [counted, false],
                "{code}"
            );
            assert_eq!(
                entries(&format!(".entry a(\n.func f(\n{code}\n"))["a"].counts_threads,
                counted,
                "{code}"
            );
        }
    }

    #[test]
    fn hints_raise_the_version_and_never_lower_it() {
        let text = |version| format!(".version {version}\n// gridsync hint \"frequency 1\";");
        assert_eq!(with_hints(&text("8.6")), ".version 9.0\n.pragma \"frequency 1\";");
        assert!(with_hints(&text("10.1")).starts_with(".version 10.1\n.pragma"));
        assert_eq!(with_hints(".version 7.8\n"), ".version 7.8\n");
    }
}
