//! What the launcher reads in PTX, and the change that it makes for racecheck.

use gridsync_device::abi::{ENTRY_MARK, REPEAT_MARK, SHARED_ARRAY, VERSION};
use std::collections::HashMap;

/// One kernel of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The hash of its signature, if this release's `#[kernel]` made it.
    pub(crate) signature: Option<u32>,
    /// Whether it, or any function that it might call, has a barrier with a count of threads.
    pub(crate) counts_threads: bool,
    /// Whether it declares a static shared array after a conditional branch.
    pub(crate) declares_late: bool,
}

/// The kernels of `text`, by name.
pub(crate) fn entries(text: &str) -> HashMap<&str, Entry> {
    let mark = format!("{ENTRY_MARK} {VERSION} ");
    let (mut entries, mut functions) = (HashMap::new(), Entry::default());
    let (mut current, mut branched) = (&mut functions, false);
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        if let Some((_, rest)) = code.split_once(".entry ") {
            current = entries.entry(rest.split('(').next().unwrap_or(rest).trim()).or_default();
            branched = false;
        } else if code.contains(".func ") {
            current = &mut functions;
        } else if let Some((_, numbers)) = line.split_once(&mark) {
            current.signature = numbers.split(' ').next().and_then(|hash| hash.parse().ok());
        } else if code.contains(SHARED_ARRAY) {
            current.declares_late |= branched;
        } else if is_conditional_branch(code) {
            branched = true;
        } else if code.contains("bar") {
            current.counts_threads |= code.split(';').any(is_counted_barrier);
        }
    }
    entries.values_mut().for_each(|entry| entry.counts_threads |= functions.counts_threads);
    entries
}

fn is_conditional_branch(code: &str) -> bool {
    let mut words = code.split_whitespace();
    match words.next() {
        Some(guard) if guard.starts_with('@') => {
            words.next().is_some_and(|op| op.starts_with("bra"))
        }
        first => first.is_some_and(|op| op.starts_with("brx.")),
    }
}

fn is_counted_barrier(statement: &str) -> bool {
    let is_barrier = |word: &&str| word.starts_with("bar.") || word.starts_with("barrier.");
    // The count follows the id. A reduction also has a result and a vote.
    let opcode = statement.split([' ', '\t', '{']).find(is_barrier);
    opcode.is_some_and(|opcode| {
        statement.matches(',').count() > if opcode.contains(".red") { 2 } else { 0 }
    })
}

/// `text` with the barriers of blocks and of warp groups crossed twice, which orders nothing more. In a
/// kernel with named barriers, compute-sanitizer's racecheck sometimes overlooks a single crossing.
pub(crate) fn with_repeats(text: &str) -> String {
    let times = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        1 + usize::from(matches!(words[..], ["bar.sync" | "barrier.sync", "0;"]))
    };
    let lines = text.split_inclusive('\n').map(|line| line.repeat(times(line)));
    lines.collect::<String>().replace(REPEAT_MARK, "barrier.sync")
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
    fn an_array_is_late_only_after_a_conditional_branch() {
        let array = format!("{{ .shared .align 16 .b8 {SHARED_ARRAY}8]; }}");
        for (before, late) in [
            ("", false),
            ("bra.uni \t$L1;", false),
            ("@%p1 st.shared.b32 [%r1], 0;", false),
            ("\t@%p1 bra \t$L1;", true),
            ("@!%p1 bra.uni $L1;", true),
            ("brx.idx %r1, $L1;", true),
        ] {
            let text = format!(".entry a(\n{before}\n{array}\n@%p bra $L;\n.entry b(\n{array}\n");
            let found = ["a", "b"].map(|name| entries(&text)[name].declares_late);
            assert_eq!(found, [late, false], "{before}");
        }
    }

    #[test]
    fn a_barrier_that_warps_may_only_arrive_at_is_not_repeated() {
        let text = "\tbar.sync \t0;\nbarrier.sync %r1, %r2;\nbarrier.sync 2, 64;\n// gridsync repeat 2, 64;\n";
        let counts = ["bar.sync \t0;", "%r1", "barrier.sync 2, 64;"]
            .map(|code| with_repeats(text).matches(code).count());
        assert_eq!(counts, [2, 1, 2]);
    }
}
