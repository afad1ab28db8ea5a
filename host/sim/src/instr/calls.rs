//! Numbers the collective calls of each scope, so that those of its threads can be compared.

use gridsync_device::__machine::{Among, Call, Site};
use rustc_hash::FxHashMap;

/// A call's place among those of its scope. Groups of blocks, crews and rosters recur with other members, so
/// theirs count from the call of the grid's that began them.
pub(super) type Number = (u64, u64);

/// The calls that one thread has made.
#[derive(Default)]
pub(super) struct Tally {
    warp: u64,
    block: u64,
    grid: u64,
    others: Vec<(Among, Number)>,
    /// Its last call among several blocks.
    pub(super) across: Option<(Among, Number)>,
}

impl Tally {
    pub(super) fn next(&mut self, among: Among) -> Number {
        let (era, count) = match among {
            Among::Warp => (0, &mut self.warp),
            Among::Block => (0, &mut self.block),
            Among::Grid => (0, &mut self.grid),
            _ => {
                let recurs = matches!(among, Among::Blocks { .. } | Among::Crews | Among::Roster);
                let era = if recurs { self.grid } else { 0 };
                let index = self.others.iter().position(|entry| entry.0 == among);
                let index = index.unwrap_or_else(|| {
                    self.others.push((among, (era, 0)));
                    self.others.len() - 1
                });
                let number = &mut self.others[index].1;
                if number.0 != era {
                    *number = (era, 0);
                }
                (era, &mut number.1)
            }
        };
        *count += 1;
        (era, *count)
    }
}

/// The first thread to make a call.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub(super) block: u32,
    pub(super) thread: u32,
    pub(super) call: Call,
    pub(super) site: Site,
}

/// A collective waits for its whole scope, so no thread is this many calls ahead of another.
const KEPT: usize = 4;

/// The last calls of some scopes, each named by its kind and its instance.
#[derive(Default)]
pub(super) struct Ledger(FxHashMap<(Among, u32), Calls>);

type Calls = [Option<(Number, Caller)>; KEPT];

impl Ledger {
    /// Notes a call, and gives the first caller with its number if that made another.
    pub(super) fn enter(
        &mut self,
        scope: (Among, u32),
        number: Number,
        new: Caller,
    ) -> Option<Caller> {
        let calls = self.0.entry(scope).or_default();
        match &mut calls[number.1 as usize % KEPT] {
            Some((old, first)) if *old >= number => {
                (*old == number && !agree(&first.call, &new.call)).then_some(*first)
            }
            slot => {
                *slot = Some((number, new));
                None
            }
        }
    }
}

/// As `==`, which is slow for long names.
fn agree(a: &Call, b: &Call) -> bool {
    let same = |a: &str, b: &str| std::ptr::eq(a, b) || a == b;
    (a.among, a.len) == (b.among, b.len)
        && same(a.kind, b.kind)
        && same(a.value, b.value)
        && same(a.operator, b.operator)
}
