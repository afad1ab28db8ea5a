//! What the launcher reads in the body of a PTX text, all in one pass, and the change that it makes for racecheck.
//!
//! It is read here and not by the builder, as the same is needed of PTX that another tool has made.

use crate::backend::Uses;
use gridsync_device::abi::{
    ANNEX_MARK, CREW_BARRIER, CREW_BARRIER_MARK, CREWS_MARK, ENTRY_MARK, PANIC_ADDRESSES,
    REPEAT_MARK, SHARED_ARRAY, VERSION,
};
use rustc_hash::FxHashMap;
use std::{collections::HashSet, ops::Range};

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
    pub(crate) uses: Uses,
    /// Whether it prints, and calls through pointers, as Rust's formatting does.
    pub(crate) formats: bool,
}

/// What one kernel or function does itself.
#[derive(Default)]
struct Body<'a> {
    entry: Entry,
    /// The words of its calls, among which are the names of the functions.
    calls: HashSet<&'a str>,
    /// Whether the last line ended within a call.
    in_call: bool,
    branched: bool,
    /// Whether it is a kernel, and has had no instruction that may not precede the wait.
    opening: bool,
}

impl<'a> Body<'a> {
    /// Takes in the next line, of which `code` is what comes before any comment. `mark` opens the comment of this
    /// release's `#[kernel]`, if the text has one.
    fn read(&mut self, line: &'a str, code: &'a str, mark: Option<&str>) {
        let entry = &mut self.entry;
        // In PTX from elsewhere, no id is reserved.
        let is_crews_barrier = || {
            let id = format!("{CREW_BARRIER},");
            line.contains(CREW_BARRIER_MARK)
                || mark.is_some() && words(line).take(2).eq(["bar.sync", &id])
        };
        if let Some((_, numbers)) = mark.and_then(|mark| line.split_once(mark)) {
            entry.signature = numbers.split(' ').next().and_then(|hash| hash.parse().ok());
        } else if code.contains(SHARED_ARRAY) {
            entry.declares_late |= self.branched;
        } else if is_conditional_branch(code) {
            self.branched = true;
        } else if line.contains(CREWS_MARK) {
            entry.counts_threads = true;
        } else if code.contains("bar") && !is_crews_barrier() {
            entry.counts_threads |= code.split(';').any(is_counted_barrier);
        }
        // The author of a `#[kernel(waits_itself)]` has promised that its wait comes in time.
        entry.waits_first |=
            !self.opening && entry.signature.is_some() && code.split(';').any(is_wait);
        if self.opening {
            let end = code.split(';').find(|&it| is_wait(it) || !may_precede_wait(it));
            (entry.waits_first, self.opening) = (end.is_some_and(is_wait), end.is_none());
        }
        if self.in_call || code.contains("call") {
            self.calls.extend(code.split([' ', '\t', ',', ';', '(', ')']));
            self.in_call = !code.contains(';');
        }
        let number =
            line[code.len()..].strip_prefix(ANNEX_MARK).and_then(|it| it.trim().parse().ok());
        if let Some(used) =
            number.and_then(|number: usize| entry.needs.uses.annexes.get_mut(number))
        {
            *used = true;
        }
    }

    /// A kernel's entry, with what it needs for the `functions` that it can reach.
    fn with(&self, functions: &FxHashMap<&str, Self>) -> Entry {
        let (mut entry, mut prints, mut indirect) = (self.entry, false, false);
        let (mut pending, mut seen) = (vec![self], HashSet::new());
        while let Some(body) = pending.pop() {
            let (all, own) = (&mut entry.needs.uses, body.entry.needs.uses);
            all.annexes.iter_mut().zip(own.annexes).for_each(|(all, own)| *all |= own);
            let through_pointer = body.calls.contains(".callprototype");
            prints |= body.calls.contains("vprintf");
            indirect |= through_pointer;
            let reaches = |name| through_pointer || body.calls.contains(name);
            let new = functions.iter().filter(|&(&name, _)| reaches(name) && seen.insert(name));
            pending.extend(new.map(|(_, body)| body));
        }
        entry.needs.formats = prints && indirect;
        entry.counts_threads |= functions.values().any(|body| body.entry.counts_threads);
        entry
    }
}

/// The kernels of a text.
pub(crate) struct Listing<'a> {
    text: &'a str,
    pub(crate) entries: FxHashMap<&'a str, Entry>,
    /// Where each lies in the text, in order.
    extents: Vec<(&'a str, Range<usize>)>,
    /// Whether they do not mind being loaded apart: the text has no variable that they might share.
    pub(crate) is_divisible: bool,
}

impl<'a> Listing<'a> {
    pub(crate) fn of(text: &'a str) -> Self {
        let mark = format!("{ENTRY_MARK} {VERSION} ");
        let mark = text.contains(&mark).then_some(&*mark);
        let (mut kernels, mut functions) =
            (FxHashMap::<_, Body>::default(), FxHashMap::<_, Body>::default());
        let (mut extents, mut is_divisible) = (Vec::new(), true);
        let (mut current, mut open, mut depth, mut at) = (None, None, 0, 0);
        let panic_addresses = PANIC_ADDRESSES.to_string_lossy();
        for whole in text.split_inclusive('\n') {
            let line = whole.trim_end_matches(['\r', '\n']);
            let code = line.split("//").next().unwrap_or_default();
            if let Some((_, rest)) = code.split_once(".entry ") {
                let kernel = kernels.entry(name(rest)).or_default();
                kernel.opening = true;
                (current, open) = (Some(kernel), Some((name(rest), at)));
            } else if let Some((_, rest)) = code.split_once(".func ") {
                current = Some(functions.entry(name(rest)).or_default());
            }
            if let Some(body) = &mut current {
                body.read(line, code, mark);
            }
            if open.is_none() && depth == 0 && words(code).any(|word| word == ".global") {
                // Only the compiler's nameless constants are known never to be written.
                is_divisible &= code.contains(" anon_$_") || code.contains(&*panic_addresses);
            }
            depth += code.matches('{').count() as isize - code.matches('}').count() as isize;
            is_divisible &= depth >= 0;
            at += whole.len();
            if let Some((name, start)) = open.take_if(|_| depth == 0 && code.contains('}')) {
                extents.push((name, start..at));
            }
        }
        let entries = kernels.iter().map(|(&name, body)| (name, body.with(&functions))).collect();
        Self { text, entries, extents, is_divisible: is_divisible && open.is_none() }
    }

    /// The text with no kernel but this one. The driver compiles all that it is given, which for a module of dozens
    /// of kernels takes most of a minute.
    pub(crate) fn alone(&self, name: &str) -> String {
        let (mut kept, mut at) = (String::new(), 0);
        for (_, other) in self.extents.iter().filter(|extent| extent.0 != name) {
            kept += &self.text[at..other.start];
            at = other.end;
        }
        kept + &self.text[at..]
    }
}

/// The name in what follows `.entry` or `.func`. A function's result comes before it, in brackets.
fn name(rest: &str) -> &str {
    let rest = rest.trim_start();
    let after_result = rest.strip_prefix('(').and_then(|rest| Some(rest.split_once(')')?.1));
    after_result.unwrap_or(rest).split('(').next().unwrap_or_default().trim()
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
mod tests;
