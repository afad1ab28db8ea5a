//! The threads of a scope must make the same collective calls, at the same places.

use super::{
    calls::{Caller, Number},
    state::State,
};
use crate::report::{Step, describe, fault};
use gridsync_device::__machine::{Among, Call, Site};
use gridsync_launch::FindingKind;

impl State {
    pub(crate) fn begin_collective(&mut self, me: usize, call: Call, site: Site) -> Step<()> {
        let thread = &mut self.threads[me];
        let (number, now) = (thread.calls.next(call.among), thread.observer.now);
        let new = Caller { block: now.block, thread: now.thread, call, site };
        let (seat, warp) = (self.seat_of(me), now.thread / 32);
        let (seat, instance) = match call.among {
            Among::Lanes { .. } | Among::Warp => (Some(seat), warp),
            Among::Warps { .. } | Among::Block => (Some(seat), 0),
            Among::Cluster => (Some(self.cluster_of(me).start), 0),
            Among::Blocks { .. } | Among::Grid | Among::Crews | Among::Roster => {
                self.threads[me].calls.across = Some((call.among, number));
                (None, 0)
            }
        };
        self.compare(seat, (call.among, instance), number, new)?;

        // Crews use the grid's words, so the grid's next call would meet a crew that makes one more.
        let seat = self.seat_of(me);
        match (call.among, self.blocks[seat].crew_calls) {
            (Among::Crews, last) => self.blocks[seat].crew_calls = last.max(Some(number)),
            (Among::Grid, Some((era, count))) if era + 1 == number.1 => {
                self.compare(None, (Among::Crews, 0), (era, count + 1), new)?;
            }
            _ => {}
        }
        if call.kind == "crews" {
            self.blocks[seat].crew_calls = Some((number.1, 0));
        }
        Ok(())
    }

    /// Checks a call against the first with its number, in the ledger of a block or of the launch.
    fn compare(
        &mut self,
        seat: Option<usize>,
        among: (Among, u32),
        number: Number,
        new: Caller,
    ) -> Step<()> {
        let ledger = seat.map_or(&mut self.calls, |seat| &mut self.blocks[seat].calls);
        let Some(first) = ledger.enter(among, number, new) else { return Ok(()) };
        let report = format!(
            "a mismatch in collective {} of {}:\n  {}\n  {}\nEvery thread of a scope makes the same \
             calls, in the same order.",
            number.1,
            scope(among.0),
            tell(&first, &new.call),
            tell(&new, &first.call),
        );
        fault(FindingKind::DivergentBarrier, &[first.site, new.site], report)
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
        text += &match call.kind {
            "output" => ", with an output of its own".into(),
            "turn" => format!(", for turn {}", call.len),
            "bound" => ", with a bound of its own".into(),
            // Several numbers in one.
            _ if (call.len | other.len) >> 32 != 0 => ", with arguments of its own".into(),
            kind if kind.starts_with("channel.") => format!(", on channel {}", call.len),
            "broadcast" => format!(", from {}", call.len),
            _ => format!(", of size {}", call.len),
        };
    }
    text
}

/// The name of a type of the library's, without its private path.
fn short(name: &str) -> &str {
    let head = name.split('<').next().unwrap_or(name);
    let path = head.rfind("::").filter(|_| name.starts_with("gridsync_device::"));
    path.map_or(name, |end| &name[end + 2..])
}
