//! The rules of a channel.

use super::{
    passed::{KEPT, Receiver, Sends},
    state::State,
};
use crate::report::{Step, describe, fault};
use gridsync_device::__machine::{Among, ChannelEnd, ChannelUse, Site};
use gridsync_launch::{FindingKind, backend::ranges};
use std::ops::Range;

impl State {
    pub(super) fn use_channel(
        &mut self,
        me: usize,
        end: ChannelEnd,
        how: ChannelUse,
        site: Site,
    ) -> Step<()> {
        let (now, threads) =
            (self.threads[me].observer.now, self.threads_per_block as u32 - end.first_thread);
        let rounds = self.threads[me].channels.entry(end.number).or_default();
        let (sending, receiving) = (rounds.sent + 1, rounds.received + 1);
        let mut want = |range| rounds.wanted.get_or_insert((end, site, Vec::new())).2.push(range);
        match how {
            ChannelUse::Puts(index) => return self.put(me, end, (index, sending), site),
            ChannelUse::Wants(index) => {
                want(index..index + 1);
                return self.take(me, end, (index..index + 1, receiving), site);
            }
            ChannelUse::Fills(wanted, into) => {
                if now.thread == end.first_thread {
                    want(wanted.clone());
                    self.take(me, end, (wanted.clone(), receiving), site)?;
                }
                let call =
                    (Among::Block, (u64::from(now.block) << 32 | u64::from(end.number), receiving));
                return self.receive(call, Receiver { thread: me, site, wanted, into }, 0, threads);
            }
            ChannelUse::HasSent => {
                rounds.sent = sending;
                if end.senders.is_some()
                    && now.thread == end.first_thread
                    && !self.rules.deadlines_pass
                {
                    let unsent = self.unsent(end, 0..end.len as usize, Some(now.block), sending);
                    if !unsent.is_empty() {
                        let rule = format!(
                            "ends round {sending} of a sum, in which its block has given no term to {}",
                            ranges("element", unsent)
                        );
                        return self.broken(me, site, &rule);
                    }
                }
            }
            ChannelUse::HasReceived => {
                rounds.received = receiving;
                if let Some((_, _, wanted)) = rounds.wanted.take() {
                    return self.check_reach(me, end, &wanted, site);
                }
            }
        }
        Ok(())
    }

    fn put(
        &mut self,
        me: usize,
        end: ChannelEnd,
        (index, round): (usize, u64),
        site: Site,
    ) -> Step<()> {
        let (block, turn) = (self.threads[me].observer.now.block, (round % KEPT) as usize);
        let new =
            Sends { thread: me, block, site, readers: end.readers, rounds: Default::default() };
        let sends = self.sent.entry((end.number, index, end.senders.map(|_| block))).or_insert(new);
        let last = std::mem::replace(sends, Sends { rounds: sends.rounds, ..new });
        sends.rounds[turn] = round;
        let rule = match end.senders {
            _ if last.block != block => {
                "is sent by two blocks, though it always has the same sender"
            }
            _ if last.rounds[turn] != round => return Ok(()),
            Some(_) => "gets two terms from one block in one round",
            None => "is sent twice in one round",
        };
        let report = format!(
            "element {index} of channel {} {rule}:\n  by {} in {}\n  by {} in {}",
            end.number,
            self.name(last.thread),
            describe(last.site),
            self.name(me),
            describe(site),
        );
        fault(FindingKind::Rule, &[last.site, site], report)
    }

    /// A block finds a sum from what it last saw in the same place, so it must see every round, and each once.
    fn take(
        &mut self,
        me: usize,
        end: ChannelEnd,
        (range, round): (Range<usize>, u64),
        site: Site,
    ) -> Step<()> {
        let block = self.threads[me].observer.now.block;
        for index in range.filter(|_| end.senders.is_some()) {
            let last = self.taken.insert((end.number, index, block), round).unwrap_or(0);
            if last + 1 != round {
                let when = if last == round { "already" } else { "not" };
                let rule = format!(
                    "takes sum {index} in round {round}, which its block has {when} taken in round {}",
                    round.min(last + 1)
                );
                return self.broken(me, site, &rule);
            }
        }
        Ok(())
    }

    /// The elements of `range` that lack this round, or the term of `block` in it.
    fn unsent(
        &self,
        end: ChannelEnd,
        range: Range<usize>,
        block: Option<u32>,
        round: u64,
    ) -> Vec<u32> {
        let last = |index| {
            Some(self.sent.get(&(end.number, index, block))?.rounds[(round % KEPT) as usize])
        };
        range.filter(|&index| last(index) != Some(round)).map(|index| index as u32).collect()
    }

    /// A sender waits only for its own readers, so it may overwrite what any other block wants.
    fn check_reach(
        &self,
        me: usize,
        end: ChannelEnd,
        wanted: &[Range<usize>],
        site: Site,
    ) -> Step<()> {
        let (block, blocks) = (self.threads[me].observer.now.block, self.plan.blocks.count());
        for index in wanted.iter().cloned().flatten() {
            if let Some(&Sends { block: sender, readers: (first, count), .. }) =
                self.sent.get(&(end.number, index, None))
                && (block + blocks - first) % blocks >= count
            {
                return self.broken(me, site, &format!("takes element {index} from block {sender}, which is beyond the channel's reach"));
            }
        }
        Ok(())
    }

    /// In a deadlock: a line about what a receiver of the earliest round lacks, if one lacks anything.
    pub(crate) fn channel_shortfall(&self) -> Step<String> {
        let mut lines = Vec::new();
        for (me, thread) in self.threads.iter().enumerate() {
            for (round, (end, site, wanted)) in thread
                .channels
                .values()
                .filter_map(|it| Some((it.received + 1, it.wanted.as_ref()?)))
            {
                self.check_reach(me, *end, wanted, *site)?;
                let unsent = |block| {
                    wanted
                        .iter()
                        .flat_map(move |range| self.unsent(*end, range.clone(), block, round))
                };
                let (noun, mut lacking): (_, Vec<_>) = match end.senders {
                    None => ("element", unsent(None).collect()),
                    Some((first, count)) => (
                        "the terms of block",
                        (first..first + count)
                            .filter(|&block| unsent(Some(block)).next().is_some())
                            .collect(),
                    ),
                };
                lacking.sort_unstable();
                lacking.dedup();
                if !lacking.is_empty() {
                    let (what, who) = (ranges(noun, lacking), self.name(me));
                    lines.push((round, format!("\nNever sent in round {round} of channel {}: {what}, for which {who} waits.", end.number)));
                }
            }
        }
        Ok(lines.into_iter().min_by_key(|line| line.0).unwrap_or_default().1)
    }
}
