//! What the launcher reads in PTX, and the change that it makes for racecheck.

use gridsync_device::abi::{
    ANNEX_MARK, Annex, CREW_BARRIER, CREW_BARRIER_MARK, CREWS_MARK, ENTRY_MARK, REPEAT_MARK,
    SHARED_ARRAY, VERSION,
};
use std::collections::{HashMap, HashSet};

/// One kernel of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Entry {
    /// The hash of its signature, if this release's `#[kernel]` made it.
    pub(crate) signature: Option<u32>,
    /// Whether it, or any function that it might call, has a barrier with a count of threads. For those of a crew,
    /// what counts is whether crews are formed.
    pub(crate) counts_threads: bool,
    /// Whether it declares a static shared array after a conditional branch.
    pub(crate) declares_late: bool,
    /// Whether every thread executes `griddepcontrol.wait` before it can touch global memory.
    pub(crate) waits_first: bool,
    pub(crate) needs: Needs,
}

/// What a kernel needs memory for, with the functions that it can reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub(crate) annexes: [bool; Annex::ALL.len()],
    /// Whether it prints, and calls through pointers, as Rust's formatting does.
    pub(crate) formats: bool,
}

/// What one kernel or function does itself.
#[derive(Default)]
struct Body<'a> {
    annexes: [bool; Annex::ALL.len()],
    /// The words of its calls, among which are the names of the functions.
    calls: HashSet<&'a str>,
}

impl Body<'_> {
    fn calls_through_pointer(&self) -> bool {
        self.calls.contains(".callprototype")
    }
}

/// The needs of each kernel of `text`.
fn needs(text: &str) -> HashMap<&str, Needs> {
    let (mut kernels, mut functions) = (HashMap::<_, Body>::new(), HashMap::<_, Body>::new());
    let (mut current, mut in_call) = (None, false);
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        if let Some((_, rest)) = code.split_once(".entry ") {
            current = Some(kernels.entry(name(rest)).or_default());
        } else if let Some((_, rest)) = code.split_once(".func ") {
            current = Some(functions.entry(name(rest)).or_default());
        }
        let Some(body) = &mut current else { continue };
        if in_call || code.contains("call") {
            body.calls.extend(code.split([' ', '\t', ',', ';', '(', ')']));
            in_call = !code.contains(';');
        }
        let number =
            line[code.len()..].strip_prefix(ANNEX_MARK).and_then(|it| it.trim().parse().ok());
        if let Some(used) = number.and_then(|number: usize| body.annexes.get_mut(number)) {
            *used = true;
        }
    }
    let of_kernel = |kernel: &Body| {
        let (mut needs, mut prints, mut indirect) = (Needs::default(), false, false);
        let (mut pending, mut seen) = (vec![kernel], HashSet::new());
        while let Some(body) = pending.pop() {
            needs.annexes.iter_mut().zip(body.annexes).for_each(|(all, own)| *all |= own);
            prints |= body.calls.contains("vprintf");
            indirect |= body.calls_through_pointer();
            let reaches = |name| body.calls_through_pointer() || body.calls.contains(name);
            let new = functions.iter().filter(|&(&name, _)| reaches(name) && seen.insert(name));
            pending.extend(new.map(|(_, body)| body));
        }
        Needs { formats: prints && indirect, ..needs }
    };
    kernels.iter().map(|(&name, body)| (name, of_kernel(body))).collect()
}

/// The name in what follows `.entry` or `.func`. A function's result comes before it, in brackets.
fn name(rest: &str) -> &str {
    let rest = rest.trim_start();
    let after_result = rest.strip_prefix('(').and_then(|rest| Some(rest.split_once(')')?.1));
    after_result.unwrap_or(rest).split('(').next().unwrap_or_default().trim()
}

/// The kernels of `text`, by name.
pub(crate) fn entries(text: &str) -> HashMap<&str, Entry> {
    let mark = format!("{ENTRY_MARK} {VERSION} ");
    // In PTX from elsewhere, no id is reserved.
    let (is_ours, id) = (text.contains(&mark), format!("{CREW_BARRIER},"));
    let is_crews_barrier = |line: &str| {
        line.contains(CREW_BARRIER_MARK) || is_ours && words(line).take(2).eq(["bar.sync", &id])
    };
    let (mut entries, mut functions) = (HashMap::new(), Entry::default());
    // An entry's opening is the instructions before the first that may not precede the wait.
    let (mut current, mut branched, mut opening) = (&mut functions, false, false);
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        if let Some((_, rest)) = code.split_once(".entry ") {
            current = entries.entry(name(rest)).or_default();
            (branched, opening) = (false, true);
        } else if code.contains(".func ") {
            (current, opening) = (&mut functions, false);
        } else if let Some((_, numbers)) = line.split_once(&mark) {
            current.signature = numbers.split(' ').next().and_then(|hash| hash.parse().ok());
        } else if code.contains(SHARED_ARRAY) {
            current.declares_late |= branched;
        } else if is_conditional_branch(code) {
            branched = true;
        } else if line.contains(CREWS_MARK) {
            current.counts_threads = true;
        } else if code.contains("bar") && !is_crews_barrier(line) {
            current.counts_threads |= code.split(';').any(is_counted_barrier);
        }
        // The author of a `#[kernel(waits_itself)]` has promised that its wait comes in time.
        current.waits_first |=
            !opening && current.signature.is_some() && code.split(';').any(is_wait);
        if opening {
            let end = code.split(';').find(|&it| is_wait(it) || !may_precede_wait(it));
            (current.waits_first, opening) = (end.is_some_and(is_wait), end.is_none());
        }
    }
    let needs = needs(text);
    for (name, entry) in &mut entries {
        entry.counts_threads |= functions.counts_threads;
        entry.needs = needs[name];
    }
    entries
}

fn words(statement: &str) -> impl Iterator<Item = &str> {
    statement.split([' ', '\t', '{', '}']).filter(|word| !word.is_empty())
}

/// Whether this is the wait for the previous kernel, with no guard.
fn is_wait(statement: &str) -> bool {
    words(statement).eq(["griddepcontrol.wait"])
}

/// Whether this neither jumps nor can reach global memory. Only an operand in brackets is an address,
/// and without a state space it may be a global one.
fn may_precede_wait(statement: &str) -> bool {
    let is_prefix = |word: &&str| word.starts_with('@') || word.ends_with(':');
    let opcode = words(statement).find(|word| !is_prefix(word)).unwrap_or_default();
    let has = |parts: &[&str]| opcode.split(['.', ':']).any(|part| parts.contains(&part));
    let is_private = has(&["param", "shared", "local", "const"]) && !has(&["global"]);
    let is_directive = opcode.starts_with('.');
    is_directive
        || !has(&["bra", "brx", "call", "ret", "exit"]) && (is_private || !statement.contains('['))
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
        let text = format!(
            ".entry a(\n)\n.entry ab(\n// gridsync entry {VERSION} 42 0 0\n.entry c(\n// gridsync entry 0 42 0 0\n",
        );
        let entries = entries(&text);
        assert_eq!(["a", "ab", "c"].map(|name| entries[name].signature), [None, Some(42), None]);
    }

    #[test]
    fn a_kernel_needs_only_what_it_can_reach() {
        let text = format!(
            ".extern .func (.param .b32 r) vprintf\n(\n)\n;\n\
             .func  (.param .b32 r) gather(\nmov.b64 %rd1, %rd2; {ANNEX_MARK} 0\n\
             .func outer(\ncall.uni (retval0),\ngather,\n(\nparam0\n);\n\
             .func print(\nprototype_0 : .callprototype ()_ ();\ncall.uni (r), vprintf, (a, b);\n\
             .func plain_print(\ncall.uni (r), vprintf, (a, b);\n\
             .entry quiet(\ncall.uni plain_print, ();\n\
             .entry roster(\nmov.b64 %rd1, %rd2; {ANNEX_MARK} 1\n\
             .entry nested(\ncall.uni outer, ();\n\
             .entry prints(\ncall.uni print, ();\n"
        );
        let entries = entries(&text);
        let needs = |name| (entries[name].needs.annexes, entries[name].needs.formats);
        assert_eq!(needs("quiet"), ([false, false], false));
        assert_eq!(needs("roster"), ([false, true], false));
        assert_eq!(needs("nested"), ([true, false], false));
        // A pointer may be to any function.
        assert_eq!(needs("prints"), ([true, false], true));
    }

    #[test]
    fn only_our_own_ptx_keeps_an_id_for_crews() {
        let counts = |mark: &str, code: &str| {
            entries(&format!(".func f(\n{code}\n.entry a(\n{mark}\n"))["a"].counts_threads
        };
        let ours = format!("{ENTRY_MARK} {VERSION} 42 0 0");
        assert!(!counts(&ours, "bar.sync \t2, %r1;"));
        assert!(counts("", "bar.sync \t2, %r1;"));
        assert!(counts(&ours, "barrier.sync 2, %r1;") && counts(&ours, "bar.sync \t12, %r1;"));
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
            ("barrier.sync %r1, %r2; // gridsync crew's barrier", false),
            ("// gridsync crews", true),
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
    fn a_wait_counts_only_if_nothing_can_go_before_or_round_it() {
        for (before, counts) in [
            ("", true),
            (".param .align 8 .b8 a_param_0[40],\n)\n{\n.local .b8 depot[8];", true),
            ("ld.param.u64 %rd1, [a_param_0];\ncvta.to.global.u64 %rd2, %rd1;", true),
            (
                "{ .shared .b8 s[8]; mov.u32 %r1, s; }\n@%p st.relaxed.cta.shared::cta.b32 [%r1], 0;",
                true,
            ),
            ("ld.global.nc.f32 %f1, [%rd1];", false),
            ("mov.u32 %r1, 0; @%p st.b32 [%rd1], %r1;", false),
            ("cp.async.ca.shared.global [%r1], [%rd1], 4;", false),
            ("@%p1 bra $L1;", false),
            ("$L0: call.uni f;", false),
            ("@%p1 ret;", false),
        ] {
            let text = format!(".entry a(\n{before}\n\tgriddepcontrol.wait;\nret;\n.entry b(\n");
            assert_eq!(
                ["a", "b"].map(|name| entries(&text)[name].waits_first),
                [counts, false],
                "{before}"
            );
        }
        for body in [
            "@%p griddepcontrol.wait;",
            "// griddepcontrol.wait;",
            ".func f(\ngriddepcontrol.wait;",
        ] {
            assert!(!entries(&format!(".entry a(\n{body}\n"))["a"].waits_first, "{body}");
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
