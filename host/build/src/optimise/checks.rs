//! Takes bounds checks out from between the loads of straight code.
//!
//! A check is a branch, and `ptxas` moves no load past one. So each check goes up to the first one before it, as far as
//! its index does not depend on a load between, and nothing between orders memory or meets other threads:
//!
//! ```text
//! check a, load a, check b, load b, store    becomes    check a, check b, load a, load b, store
//! ```
//!
//! Checks from one place in the source share a branch, so a panic still names the line of a bad access. It only
//! comes sooner, and the thread may then not have made some of the stores before that access.

use super::{
    conditions::{Condition, Definitions},
    effect::Effect,
    ir::{Block, Function, bare, branch, callee, labels, names, result},
};
use std::collections::{HashMap, HashSet};

/// The most tests that come together. Each may keep an index in registers until its load.
const MOST: usize = 16;

/// The end of a block that goes on to `next` if the condition is met, and otherwise panics in `failure`.
struct Check {
    condition: Condition,
    next: usize,
    failure: usize,
}

pub(super) fn gather(function: &mut Function) {
    let (indices, (_, from)) = (function.indices(), function.edges());
    let definitions = Definitions::of(function);
    for first in function.order() {
        let Some(Check { condition, next, failure }) = check(function, &indices, first) else {
            continue;
        };
        let (mut places, mut moved) = (vec![(failure, definitions.terms(condition))], Vec::new());
        // The values that cannot be had in `first`, and the others that are computed after it.
        let (mut late, mut early) = (HashSet::new(), Vec::new());
        let mut at = next;
        'straight: while from[at].len() == 1 {
            let block = &function.blocks[at];
            for line in block.work() {
                match (Effect::of(line), result(line)) {
                    (Effect::Other | Effect::Shuffles, _) => break 'straight,
                    (Effect::None, (Some(_), rest))
                        if !names(rest).any(|name| late.contains(name)) =>
                    {
                        early.push(line)
                    }
                    (_, (name, _)) => late.extend(name),
                }
            }
            at = match check(function, &indices, at) {
                Some(Check { condition, next, failure }) if !late.contains(&*condition.0) => {
                    if places.iter().map(|it| definitions.tests(&it.1)).sum::<usize>() >= MOST {
                        break;
                    }
                    let call = |block: usize| bare(&function.blocks[block].lines[0]);
                    match places.iter_mut().find(|it| call(it.0) == call(failure)) {
                        Some((_, conditions)) => conditions.extend(definitions.terms(condition)),
                        None => places.push((failure, definitions.terms(condition))),
                    }
                    moved.push((at, next));
                    next
                }
                None if block.end().starts_with("br label") => {
                    labels(block.end()).map(|it| indices[it]).sum()
                }
                _ => break,
            };
        }
        if moved.is_empty() && places[0].1.len() == 1 {
            continue;
        }

        let mut needed: HashSet<&str> =
            places.iter().flat_map(|it| &it.1).map(|it| &*it.0).collect();
        early.reverse();
        early.retain(|line| {
            let is_needed = result(line).0.is_some_and(|name| needed.contains(name));
            needed.extend(names(line).filter(|_| is_needed));
            is_needed
        });
        let early: Vec<String> = early.into_iter().rev().cloned().collect();
        let taken: HashSet<_> = early.iter().collect();
        let mut at = next;
        for &(last, next) in &moved {
            let end = format!("br label {}", function.blocks[next].label);
            function.blocks[last].set_end(end);
            while at != next {
                function.blocks[at].lines.retain(|line| !taken.contains(line));
                at = labels(function.blocks[at].end()).map(|it| indices[it]).sum();
            }
        }

        function.blocks[first].lines.pop();
        function.blocks[first].lines.extend(early);
        let mut at = first;
        for (failure, conditions) in places {
            let (mut lines, label) = (Vec::new(), function.fresh());
            let all = definitions.all(&conditions, function, &mut lines);
            lines.push(format!(
                "br i1 {all}, label {label}, label {}",
                function.blocks[failure].label
            ));
            function.blocks[at].lines.extend(lines);
            at = function.blocks.len();
            function.blocks.push(Block { label, lines: Vec::new() });
        }
        let end = format!("br label {}", function.blocks[next].label);
        function.blocks[at].lines.push(end);
    }
}

/// The bounds check that ends the block, if one does.
fn check(function: &Function, indices: &HashMap<String, usize>, block: usize) -> Option<Check> {
    let (name, targets) = branch(function.blocks[block].end())?;
    let targets = [*indices.get(targets[0])?, *indices.get(targets[1])?];
    // With nothing but its constant place in the source, it can be reached from anywhere.
    let fails = |block: &Block| match block.work() {
        [call] => {
            callee(call).is_some_and(|it| it.contains("out_of_bounds"))
                && names(call).next().is_none()
        }
        _ => false,
    };
    let side = targets
        .iter()
        .position(|&it| function.blocks[it].is_fatal() && fails(&function.blocks[it]))?;
    Some(Check {
        condition: (name.into(), side == 1),
        next: targets[1 - side],
        failure: targets[side],
    })
}
