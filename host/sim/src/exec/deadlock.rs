//! The reports of a launch that does not end.

use crate::{
    instr::{State, Status, lanes},
    report::{End, Fault, Step, describe, fault},
};
use gridsync_device::{
    __machine::Site,
    abi::{Awaited, Mailbox, Wait},
};
use gridsync_launch::{FindingKind, backend::ranges};

/// The most lines of who is where.
const SHOWN: usize = 24;

/// No thread can go on.
pub(super) fn stuck(state: &State) -> Step<()> {
    check_lanes(state)?;
    let (places, sites) = whereabouts(state);
    let mut report = format!("deadlock.{places}");

    // The cause lies with a group's or a roster's wait before the grid's, and then with the wait
    // that most blocks are in, and then with the earliest.
    let mut waits = Vec::new();
    for seat in live_seats(state) {
        if let Some(wait) = wait_of(state, seat).filter(|(wait, _)| wait.blocks > 0) {
            group(&mut waits, wait, state.blocks[seat].rank);
        }
    }
    let mut missing_blocks = Vec::new();
    let blame = |wait: &Wait, present| (wait.awaited != Awaited::Grid, present, !wait.round);
    if let Some(((wait, site), present)) =
        waits.iter().max_by_key(|((wait, _), present)| blame(wait, present.len()))
    {
        let excused = |rank| wait.awaited == Awaited::Roster && has_dropped_out(state, rank);
        missing_blocks = (wait.first..wait.first + wait.blocks)
            .filter(|&rank| present.binary_search(&rank).is_err() && !excused(rank))
            .collect();
        let missing = ranges("block", missing_blocks.iter().copied());
        report += &match missing_blocks.is_empty() {
            true => format!(
                "\nEvery block has come to {}, but not all of its threads may have.",
                describe(*site)
            ),
            false => format!("\nNever arrived at {}: {missing}.", describe(*site)),
        };
    }
    report += &state.channel_shortfall()?;
    fault(FindingKind::Deadlock { missing_blocks }, &sites, report)
}

/// Threads go on, but have taken more than `limit` steps of this `kind`.
pub(super) fn endless(state: &State, limit: u64, kind: &str) -> Step<()> {
    too_long(state, &format!("the launch has not ended within its limit of {limit} steps{kind}"))
}

/// One thread has kept the processor for this long, and taken no step.
pub(super) fn silent(state: &State, thread: usize, seconds: u64) -> Step<()> {
    let last = state.threads[thread].site.map_or("the kernel's entry".into(), describe);
    let what = format!("has run for {seconds} s with no memory access or other step, after {last}");
    too_long(state, &format!("{} {what}", state.name(thread)))
}

fn too_long(state: &State, what: &str) -> Step<()> {
    let (places, sites) = whereabouts(state);
    let advice = "If it only needs longer, raise `Simulator::step_limit`.";
    let report = format!("deadlock or an endless loop: {what}.{places}\n{advice}");
    fault(FindingKind::Deadlock { missing_blocks: Vec::new() }, &sites, report)
}

/// Adds the likely cause, if a group of warps has come to grief in a call for the whole block.
pub(super) fn mention_crews(state: &State, end: &mut End) {
    if let End::Fault(Fault { kind, report, .. }) = end
        && matches!(kind, FindingKind::Deadlock { .. } | FindingKind::DivergentBarrier)
        && state.blocks.iter().any(|block| block.waits_within_a_group())
    {
        *report += "\nA collective of the block or the grid needs every warp. Within a pipeline or a warp \
                    group, use the `WarpGroup`'s own. To reach other blocks from there, use \
                    `Pipeline::run_with_crews` or `Grid::crews_after`.";
    }
}

/// In the order of their blocks' ranks.
fn live_seats(state: &State) -> Vec<usize> {
    let mut seats: Vec<_> =
        (0..state.blocks.len()).filter(|&seat| state.blocks[seat].running > 0).collect();
    seats.sort_by_key(|&seat| state.blocks[seat].rank);
    seats
}

/// Lines that say where every thread is, and the sites that they name.
fn whereabouts(state: &State) -> (String, Vec<Site>) {
    // Blocks whose threads are in the same places share their lines.
    let (seats, mut lines, mut sites) = (live_seats(state), Vec::new(), Vec::new());
    for &seat in &seats {
        for ((doing, site), threads) in activities(state, seat) {
            let place = site.map_or(String::new(), |site| format!(" in {}", describe(site)));
            let which = match wait_of(state, seat).filter(|wait| Some(wait.1) == site) {
                None => String::new(),
                Some((Wait { blocks: 0, first, .. }, _)) => format!(", for number {first}"),
                Some((wait, _)) => format!(", round {}", wait.round),
            };
            let text = format!("{}: {doing}{place}{which}", ranges("thread", threads));
            group(&mut lines, text, state.blocks[seat].rank);
            sites.extend(site.filter(|site| !sites.contains(site)));
        }
    }
    let is_resident = |rank: &u32| seats.iter().any(|&seat| state.blocks[seat].rank == *rank);
    let mut unstarted = state.unstarted.clone();
    unstarted.sort_unstable();
    for rank in (0..state.plan.blocks.count()).filter(|rank| !is_resident(rank)) {
        let begun = unstarted.binary_search(&rank).is_err();
        group(&mut lines, if begun { "returned" } else { "not yet resident" }.into(), rank);
    }

    let mut report = String::new();
    for (text, blocks) in lines.iter().take(SHOWN) {
        report += &format!("\n  {}: {text}", ranges("block", blocks.iter().copied()));
    }
    if lines.len() > SHOWN {
        report += &format!("\n  and {} more such lines", lines.len() - SHOWN);
    }
    (report, sites)
}

type Activity = (&'static str, Option<Site>);

/// The ranks of a block's threads, by what they are doing and where.
fn activities(state: &State, seat: usize) -> Vec<(Activity, Vec<u32>)> {
    let mut groups = Vec::new();
    for (rank, thread) in (0..).zip(&state.threads[state.threads_in(seat)]) {
        let activity = match thread.status {
            Status::AtBarrier(site)
            | Status::InWarp(site)
            | Status::Polling(site, _)
            | Status::Spinning(site) => ("waiting", Some(site)),
            Status::Ready => ("running", thread.site),
            Status::Returned | Status::Exited => ("returned", None),
        };
        group(&mut groups, activity, rank);
    }
    groups
}

/// The wait across blocks that a block has arrived at.
fn wait_of(state: &State, seat: usize) -> Option<(Wait, Site)> {
    state.threads[state.threads_in(seat)].iter().find_map(|thread| match thread.status {
        Status::Polling(site, wait) if wait.blocks > 0 || wait.awaited == Awaited::Numbered => {
            Some((wait, site))
        }
        _ => None,
    })
}

fn has_dropped_out(state: &State, block: u32) -> bool {
    let mailbox = state.mailbox as *const Mailbox;
    // SAFETY: the launch's mailbox. Only this launch's threads write its notes, and none is running.
    unsafe { (*mailbox).notes[block as usize].dropped_out != 0 }
}

/// Reports a warp that waits for a lane which has returned.
fn check_lanes(state: &State) -> Step<()> {
    for meeting in state.blocks.iter().flat_map(|block| &block.meetings) {
        let mut awaited = lanes(meeting.mask & !meeting.arrived).map(|lane| meeting.base + lane);
        if let Some(gone) = awaited.find(|&t| state.threads[t].status == Status::Returned) {
            let report = format!(
                "{} has returned, and the rest of its warp waits for it in {}. Every thread must \
                 reach that call, so it cannot stand in a loop over `indices`, or after a return \
                 that only some take.",
                state.name(gone),
                describe(meeting.site)
            );
            return fault(FindingKind::AbsentLane, &[meeting.site], report);
        }
    }
    Ok(())
}

fn group<K: PartialEq>(groups: &mut Vec<(K, Vec<u32>)>, key: K, member: u32) {
    match groups.iter_mut().find(|group| group.0 == key) {
        Some(group) => group.1.push(member),
        None => groups.push((key, vec![member])),
    }
}
