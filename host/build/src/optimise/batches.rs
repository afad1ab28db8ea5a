//! Gives a plain loop several loads in flight.
//!
//! Each turn of a loop asks whether there is another, and whether its indices are in bounds. No load can start before
//! those branches. So an innermost loop gets a fast copy in front of it, which takes a *batch* of turns at a time:
//!
//! 1. It tests, for all of them, each condition that depends on no load: that the loop goes on, that an index is in
//!    bounds, that a branch marked as rare is not taken, and that a 64-bit division can be done in 32 bits.
//! 2. If any fails, the loop itself takes over from the batch's first turn. It ends, or panics, just as it would have.
//! 3. Otherwise the loads of all the turns start, where no store of the loop can change what they read.
//! 4. The rest of each turn follows, in order.
//!
//! A value is *early* if step 1 can compute it. Where the loop shuffles, the lanes take step 2 together. A loop that
//! orders memory, as a barrier does, or that ends by what it has loaded, is left alone.

use super::{
    conditions::{Condition, Definitions},
    division::Divisions,
    effect::{Effect, MOST_WORDS, Space},
    ir::{
        self, Block, Function, Loop, branch, labels, names, opcode, phi, phi_of, renamed, result,
    },
};
use std::{
    collections::{HashMap, HashSet},
    iter, mem,
};

/// The most instructions in a batch, and the most loads that it starts early. Past these, registers run short.
const LONGEST: usize = 400;
const MOST_LOADS: usize = 8;
/// The most words in a *long* batch, which has a copy of its own in front of the usual one.
const LONG_BATCH_WORDS: usize = 16;

/// The most instructions in a loop that is copied at all.
const LONGEST_TURN: usize = 2000;

/// Whether `$1` is true in all the lanes that are here together.
const VOTE: &str = "{ .reg .pred p; .reg .b32 lanes; activemask.b32 lanes; setp.ne.u32 p, $1, 0; \
    vote.sync.all.pred p, p, lanes; selp.u32 $0, 1, 0, p; }";

/// `metadata` has the module's branch weights. A loop with one of the blocks `left_out` stays as it is.
pub(super) fn add(function: &mut Function, metadata: &HashMap<&str, &str>, left_out: &[usize]) {
    let (loops, indices, (_, from)) = (function.loops(), function.indices(), function.edges());
    let mut definitions = Definitions::of(function);
    for it in loops.iter().filter(|it| !it.blocks.iter().any(|block| left_out.contains(block))) {
        let blocks: Vec<Block> =
            it.blocks.iter().map(|&index| function.blocks[index].clone()).collect();
        let place = |label| blocks.iter().position(|block| block.label == label);
        let holds_another = (blocks.iter().enumerate())
            .any(|(at, block)| labels(block.end()).filter_map(place).any(|to| to != 0 && to <= at));
        let work = || blocks.iter().flat_map(Block::work).filter(|line| opcode(line) != "phi");
        if holds_another
            || work().count() > LONGEST_TURN
            || work().any(|line| Effect::of(line) == Effect::Other)
        {
            continue;
        }
        let original = Original {
            stores: work().filter_map(|line| Effect::of(line).stores_to()).collect(),
            shuffles: work().any(|line| Effect::of(line) == Effect::Shuffles),
            fatal: (blocks.iter().flat_map(|block| labels(block.end())))
                .filter(|&label| function.blocks[indices[label]].is_fatal())
                .collect(),
            blocks: &blocks,
            metadata,
        };
        // One turn shows what there is to gain.
        let Some(one) = Batch::of(&original, 1, function, &mut definitions) else { continue };
        let fits = |turns: &usize| {
            // With no load to start early, only a short turn gains, by its fewer tests.
            let is_worth_it = !one.loads.is_empty() || one.words <= 4;
            is_worth_it
                && turns * one.len() <= LONGEST
                && turns * one.loads.len() <= MOST_LOADS
                && turns * one.words <= MOST_WORDS
        };
        // A loop that only gathers a few words of global memory spends all its time waiting for them.
        let gathers = original.stores.is_empty()
            && one.loads.iter().any(|line| Effect::of(line).loads_global());
        let long = [16, 8].into_iter().find(|turns| {
            gathers && turns * one.words <= LONG_BATCH_WORDS && turns * one.len() <= LONGEST
        });
        let mut of = |turns| Batch::of(&original, turns, function, &mut definitions);
        let usual = [4, 2].into_iter().find(fits).filter(|_| one.words > 0).and_then(&mut of);
        // A thread of a large grid has few turns, so many are left over.
        let single = Some(one).filter(|one| one.divides || one.is_shorter && usual.is_none());
        let entry = from[it.blocks[0]].iter().copied().find(|&block| block != it.latch);
        let mut entry = entry.expect("a loop has a way in");
        for batch in [long.and_then(of), usual, single].into_iter().flatten() {
            entry = batch.insert(function, it, entry, &indices);
        }
    }
}

/// The loop that is copied.
struct Original<'a> {
    /// The header is first, and the latch last.
    blocks: &'a [Block],
    /// The labels of the panics that it may end in.
    fatal: HashSet<&'a str>,
    stores: Vec<Space>,
    shuffles: bool,
    metadata: &'a HashMap<&'a str, &'a str>,
}

impl Original<'_> {
    fn holds(&self, label: &str) -> bool {
        self.blocks.iter().any(|block| block.label == label)
    }

    /// Whether a load may go above all the loop's stores.
    fn spares(&self, loaded: Space) -> bool {
        self.stores.iter().all(|&stored| (stored, loaded) == (Space::Shared, Space::Global))
    }

    /// Which way a branch nearly always goes: the one that stays in the loop, or that is not marked as rare.
    fn usual(&self, line: &str, targets: [&str; 2]) -> Option<usize> {
        if let Some(out) = targets.iter().position(|label| !self.holds(label)) {
            return Some(1 - out);
        }
        let weights = self
            .metadata
            .get(ir::attached(line, "prof")?)?
            .trim_end_matches('}')
            .split("i32 ")
            .skip(1);
        // They are unsigned, but printed with a sign.
        let weight = |text: &str| {
            Some(u64::from(text.trim_end_matches([',', ' ']).parse::<i32>().ok()? as u32))
        };
        let weights: Vec<_> = weights.filter_map(weight).collect();
        let [a, b] = weights[..] else { return None };
        [a > 100 * b, b > 100 * a].into_iter().position(|it| it)
    }
}

/// The fast copy.
#[derive(Default)]
struct Batch {
    /// Step 1. The last block is open, and `conditions` have yet to be tested in it.
    tests: Vec<Block>,
    conditions: Vec<Condition>,
    /// Those that say that there is another turn.
    goes_on: Vec<Condition>,
    /// Where a test that fails goes.
    fallback: String,
    /// Whether it then fails for the whole warp.
    votes: bool,
    /// Step 3.
    loads: Vec<String>,
    /// Step 4.
    rest: Vec<Block>,
    late: HashSet<String>,
    /// For each `phi` of the header, its value at the batch's start and after the turns so far.
    carried: Vec<(String, String)>,
    /// Each way out of step 4: to where, from which block of the loop, from which of the copy, and with what names.
    exits: Vec<(String, String, String, HashMap<String, String>)>,
    words: usize,
    divisions: Divisions,
    /// Whether a turn has lost a rare branch.
    is_shorter: bool,
    /// Whether it has lost a wide division.
    divides: bool,
}

impl Batch {
    /// `None` if the loop can end in a way that step 1 cannot foresee, other than by a panic.
    fn of(
        original: &Original,
        turns: usize,
        function: &mut Function,
        definitions: &mut Definitions,
    ) -> Option<Self> {
        let phis = original.blocks[0].lines.iter().filter_map(|line| phi(line));
        let mut batch = Self {
            tests: vec![Block { label: function.fresh(), lines: Vec::new() }],
            fallback: function.fresh(),
            votes: original.shuffles,
            carried: phis.map(|_| function.fresh()).map(|name| (name.clone(), name)).collect(),
            ..Self::default()
        };
        let mut starts: Vec<_> = iter::repeat_with(|| function.fresh()).take(turns).collect();
        starts.push(batch.tests[0].label.clone());
        for turn in 0..turns {
            batch.turn(original, [&starts[turn], &starts[turn + 1]], function, definitions)?;
        }
        // Most tests that fail do so at the loop's end, which is known without dividing.
        if batch.divides && !batch.goes_on.is_empty() {
            let mut others = mem::replace(&mut batch.conditions, batch.goes_on.clone());
            others.retain(|it| !batch.goes_on.contains(it));
            batch.test(function, definitions);
            batch.conditions = others;
        }
        batch.test(function, definitions);
        Some(batch)
    }

    fn len(&self) -> usize {
        self.loads.len()
            + self.tests.iter().chain(&self.rest).map(|block| block.lines.len()).sum::<usize>()
    }

    /// Copies one turn, whose part of step 4 has the label `start`, and goes on to `next`.
    fn turn(
        &mut self,
        original: &Original,
        [start, next]: [&String; 2],
        function: &mut Function,
        definitions: &mut Definitions,
    ) -> Option<()> {
        let (header, latch) = (original.blocks.first()?, original.blocks.last()?);
        let mut new: HashMap<_, _> =
            original.blocks.iter().map(|it| (it.label.clone(), function.fresh())).collect();
        new.insert(header.label.clone(), start.clone());
        let phis = || header.lines.iter().filter_map(|line| Some((result(line).0?, phi(line)?.1)));
        new.extend(
            phis().zip(&self.carried).map(|((name, _), value)| (name.into(), value.1.clone())),
        );

        // The ways, from and to, that the turn may have taken and that have not been copied yet.
        let mut open = vec![("", &*header.label)];
        // Whether every check so far was early. LLVM may have dropped a later one that such a check implies.
        let mut is_sure = true;
        for block in original.blocks {
            let ways: Vec<_>;
            (ways, open) = open.into_iter().partition(|way| way.1 == block.label);
            if ways.is_empty() {
                continue;
            }
            let (in_every_turn, mut lines) = (open.is_empty(), Vec::new());
            for line in block.work() {
                let (name, text) = result(line);
                if let Some((front, mut pairs)) = phi(line) {
                    pairs.retain(|pair| ways.iter().any(|way| way.0 == pair.1));
                    match pairs[..] {
                        [] => {}
                        [(value, _)] => drop(new.insert(name?.into(), renamed(value, &new))),
                        _ => {
                            new.insert(name?.into(), function.fresh());
                            self.late.insert(new[name?].clone());
                            lines.push(renamed(&phi_of(front, &pairs), &new));
                        }
                    }
                    continue;
                }
                let is_early =
                    in_every_turn && !names(&renamed(text, &new)).any(|it| self.late.contains(it));
                new.extend(name.map(|name| (name.into(), function.fresh())));
                let (copy, effect) = (renamed(line, &new), Effect::of(line));
                if let Effect::Loads { words, .. } = effect {
                    self.words += words;
                }
                match effect {
                    Effect::None if is_early => self.compute(copy, definitions),
                    Effect::Divides if is_early && is_sure => {
                        let is_by_invariant =
                            ir::binary(line).is_some_and(|(.., by)| !new.contains_key(by));
                        self.divide(copy, is_by_invariant, function, definitions);
                    }
                    _ => {
                        self.late.extend(result(&copy).0.map(String::from));
                        match effect {
                            Effect::Loads { space, constant, .. }
                                if is_early && is_sure && (constant || original.spares(space)) =>
                            {
                                self.loads.push(copy);
                            }
                            _ => lines.push(copy),
                        }
                    }
                }
            }

            let mut end = block.end().to_owned();
            let mut targets: Vec<_> = labels(block.end()).collect();
            let ends_batch = block.label == latch.label && *next == self.tests[0].label;
            let early =
                branch(block.end()).map(|(condition, both)| (renamed(condition, &new), both));
            let early = early.filter(|it| in_every_turn && !self.late.contains(&it.0));
            let is_foreseen = early.is_some();
            if let Some((condition, both)) = early.filter(|_| !ends_batch) {
                if let Some(usual) = original.usual(block.end(), both) {
                    let other = both[1 - usual];
                    self.is_shorter |= original.holds(other);
                    if !original.holds(other) && !original.fatal.contains(other) {
                        self.goes_on.push((condition.clone(), usual == 0));
                    }
                    self.conditions.push((condition, usual == 0));
                    (end, targets) = (format!("br label {}", both[usual]), vec![both[usual]]);
                }
            }
            for target in targets {
                if original.holds(target) {
                    open.push((&block.label, target));
                } else if is_foreseen || original.fatal.contains(target) {
                    self.exits.push((
                        target.into(),
                        block.label.clone(),
                        new[&block.label].clone(),
                        new.clone(),
                    ));
                    is_sure = false;
                } else {
                    return None;
                }
            }
            let label = new[&block.label].clone();
            if block.label == latch.label {
                // The loop's own hints stay with it.
                end = ir::bare(&end).into();
                new.insert(header.label.clone(), next.clone());
            }
            lines.push(renamed(&end, &new));
            self.rest.push(Block { label, lines });
        }
        for ((_, pairs), value) in phis().zip(&mut self.carried) {
            value.1 = renamed(pairs.iter().find(|pair| pair.1 == latch.label)?.0, &new);
        }
        // A turn that ends elsewhere is one whose usual way is out of the loop.
        (open == [(&*latch.label, &*header.label)]).then_some(())
    }

    fn compute(&mut self, line: String, definitions: &mut Definitions) {
        let line = self.divisions.remainder(&line, definitions).unwrap_or(line);
        definitions.add(&line);
        self.tests.last_mut().expect("a block is open").lines.push(line);
    }

    fn divide(
        &mut self,
        line: String,
        is_by_invariant: bool,
        function: &mut Function,
        definitions: &mut Definitions,
    ) {
        let [before, after] =
            self.divisions.narrow(&line, is_by_invariant, function).unwrap_or([vec![], vec![line]]);
        let fits = before.iter().filter_map(|line| result(line).0);
        self.conditions.extend(fits.map(|name| (name.into(), true)));
        self.divides |= after.len() > 1;
        before.into_iter().for_each(|line| self.compute(line, definitions));
        // One of the tests so far may be that of the divisor.
        if !is_by_invariant || after.len() == 1 {
            self.test(function, definitions);
        }
        after.into_iter().for_each(|line| self.compute(line, definitions));
    }

    /// Ends the open block with the test of the conditions so far, and opens another.
    fn test(&mut self, function: &mut Function, definitions: &Definitions) {
        let (label, lines) =
            (function.fresh(), &mut self.tests.last_mut().expect("a block is open").lines);
        let mut all = definitions.all(&mem::take(&mut self.conditions), function, lines);
        if self.votes {
            let [mine, word, every] = [(); 3].map(|()| function.fresh());
            lines.push(format!("{mine} = zext i1 {all} to i32"));
            lines.push(format!(
                "{word} = call i32 asm sideeffect \"{VOTE}\", \"=r,r\"(i32 {mine}) convergent"
            ));
            lines.push(format!("{every} = icmp ne i32 {word}, 0"));
            all = every;
        }
        lines.push(format!("br i1 {all}, label {label}, label {}", self.fallback));
        self.tests.push(Block { label, lines: Vec::new() });
    }

    /// Puts it between the block `entry` and the loop. Gives the block from which the loop is now entered.
    fn insert(
        mut self,
        function: &mut Function,
        it: &Loop,
        entry: usize,
        indices: &HashMap<String, usize>,
    ) -> usize {
        let [before, header] =
            [entry, it.blocks[0]].map(|block| function.blocks[block].label.clone());
        let (start, last) = (self.tests[0].label.clone(), &self.rest[self.rest.len() - 1].label);
        let entry = &mut function.blocks[entry];
        entry.set_end(renamed(entry.end(), &[(header.clone(), start)].into()));

        let mut phis = Vec::new();
        for (line, (first, next)) in
            function.blocks[it.blocks[0]].lines.iter_mut().zip(&self.carried)
        {
            let (front, mut pairs) = phi(line).expect("they come first");
            let pair = pairs
                .iter_mut()
                .find(|pair| pair.1 == before)
                .expect("it has a value for each way in");
            let value = mem::replace(pair, (first, &self.fallback)).0;
            phis.push(phi_of(
                &format!("{first} = {}", result(front).1),
                &[(value, &before), (next, last)],
            ));
            *line = phi_of(front, &pairs);
        }
        self.tests[0].lines.splice(..0, phis);

        // The pass `lcssa` has made each use after the loop go through a `phi` where it is left.
        for (target, source, copy, new) in &self.exits {
            for line in &mut function.blocks[indices[target]].lines {
                let Some((front, mut pairs)) = phi(line) else { break };
                let value =
                    pairs.iter().find(|pair| pair.1 == source).map(|pair| renamed(pair.0, new));
                pairs.extend(value.as_deref().map(|value| (value, &**copy)));
                *line = phi_of(front, &pairs);
            }
        }

        let lines = &mut self.tests.last_mut().expect("a block is open").lines;
        lines.extend(self.loads.into_iter().chain([format!("br label {}", self.rest[0].label)]));
        let fallback = Block { label: self.fallback, lines: vec![format!("br label {header}")] };
        function.blocks.extend(self.tests.into_iter().chain(self.rest).chain([fallback]));
        function.blocks.len() - 1
    }
}
