//! The threads of a scope must make the same collective calls, at the same places.

use super::{calls::Caller, state::State};
use crate::report::{Step, describe, fault};
use gridsync_device::__machine::{Among, Call, Site};
use gridsync_launch::FindingKind;

impl State {
    pub(crate) fn begin_collective(&mut self, me: usize, call: Call, site: Site) -> Step<()> {
        let thread = &mut self.threads[me];
        let (number, now) = (thread.calls.next(call.among), thread.observer.now);
        let seat = match call.among {
            Among::Lanes { .. } | Among::Warp | Among::Warps { .. } | Among::Block => {
                Some(self.seat_of(me))
            }
            Among::Cluster => Some(self.cluster_of(me).start),
            Among::Blocks { .. } | Among::Grid | Among::Crews | Among::Roster => None,
        };
        let ledger = seat.map_or(&mut self.calls, |seat| &mut self.blocks[seat].calls);
        let instance = if matches!(call.among, Among::Lanes { .. } | Among::Warp) {
            now.thread / 32
        } else {
            0
        };
        let new = Caller { block: now.block, thread: now.thread, call, site };
        let Some(first) = ledger.enter(instance, number, new) else { return Ok(()) };
        let report = format!(
            "a mismatch in collective {} of {}:\n  {}\n  {}\nEvery thread of a scope makes the same \
             calls, in the same order.",
            number.1,
            scope(call.among),
            tell(&first, &call),
            tell(&new, &first.call),
        );
        fault(FindingKind::DivergentBarrier, &[first.site, site], report)
    }

    pub(super) fn same_place(&self, what: &str, a: (usize, Site), b: (usize, Site)) -> Step<()> {
        if std::ptr::eq(a.1.location, b.1.location) || a.1.location == b.1.location {
            return Ok(());
        }
        let place = |(thread, site)| format!("{} is in {}", self.name(thread), describe(site));
        let report = format!("{what} is reached from two places:\n  {}\n  {}", place(a), place(b));
        fault(FindingKind::DivergentBarrier, &[a.1, b.1], report)
    }
}

fn scope(among: Among) -> &'static str {
    match among {
        Among::Lanes { .. } => "a group of lanes",
        Among::Warp => "a warp",
        Among::Warps { .. } => "a group of warps",
        Among::Block => "a block",
        Among::Cluster => "a cluster",
        Among::Blocks { .. } => "a group of blocks",
        Among::Grid => "the grid",
        Among::Crews => "the crews",
        Among::Roster => "a roster",
    }
}

fn tell(&Caller { block, thread, call, site }: &Caller, other: &Call) -> String {
    let mut text = format!("thread {thread} of block {block} calls {}", describe(site));
    for (word, name) in [("on", call.value), ("with", call.operator)] {
        if !name.is_empty() {
            text += &format!(", {word} `{}`", short(name));
        }
    }
    if call.len != other.len && call.kind == other.kind {
        let word = if call.kind.contains("broadcast") { "from" } else { "of size" };
        text += &format!(", {word} {}", call.len);
    }
    text
}

/// The name of a type of the library's, without its private path.
fn short(name: &str) -> &str {
    let head = name.split('<').next().unwrap_or(name);
    let path = head.rfind("::").filter(|_| name.starts_with("gridsync_device::"));
    path.map_or(name, |end| &name[end + 2..])
}
