//! Takes the branches out of what a reduction's operator does with a shuffled value.
//!
//! An operator such as `if a.x < b.x || a.x == b.x && a.i < b.i { a } else { b }` runs after each shuffle, and the lanes seldom
//! agree. Its branches then take twice as long as all the rest. So where a choice follows a shuffle and only computes, every lane works out all of its
//! cases, and selects one.

use super::{
    effect::Effect,
    ir::{Function, branch, labels, opcode, operands, phi, phi_of, result},
};
use std::collections::{HashMap, HashSet};

/// The most instructions in all the cases of a choice.
const MOST: usize = 24;

pub(super) fn flatten(function: &mut Function) {
    let mut edges = function.edges();
    for start in function.order() {
        let mut shuffled = HashSet::new();
        for line in function.blocks[start].work() {
            if Effect::of(line) == Effect::Shuffles
                || operands(line).any(|it| shuffled.contains(it))
            {
                shuffled.extend(result(line).0);
            }
        }
        if shuffled.is_empty() || branch(function.blocks[start].end()).is_none() {
            continue;
        }
        let Some((blocks, join)) = cases(function, start, &edges) else { continue };
        let lines = blocks[1..].iter().flat_map(|&block| &function.blocks[block].lines);
        let uses = |line: &str| operands(line).any(|it| shuffled.contains(it));
        if uses(function.blocks[start].end()) || lines.map(String::as_str).any(uses) {
            join_up(function, &blocks, join);
            edges = function.edges();
        }
    }
}

/// `start` and the blocks of its choice, each after all that lead to it, and then the one where they join.
fn cases(
    function: &Function,
    start: usize,
    (to, from): &(Vec<Vec<usize>>, Vec<Vec<usize>>),
) -> Option<(Vec<usize>, usize)> {
    let (mut blocks, mut ahead, mut size) = (vec![start], to[start].clone(), 0);
    while ahead.iter().any(|&block| block != ahead[0]) {
        let next = *ahead.iter().find(|&&block| {
            let it = &function.blocks[block];
            block != start
                && from[block].iter().all(|before| blocks.contains(before))
                && opcode(it.end()) == "br"
                && it.work().iter().all(|line| is_cheap(line))
        })?;
        let is_free = |line: &&String| matches!(opcode(line), "phi" | "bitcast");
        size += function.blocks[next].work().iter().filter(|line| !is_free(line)).count();
        blocks.push(next);
        ahead.retain(|&block| block != next);
        ahead.extend(&to[next]);
    }
    (size <= MOST).then_some((blocks, ahead[0]))
}

/// A float's division and its root have branches of their own.
fn is_cheap(line: &str) -> bool {
    let is_slow = matches!(opcode(line), "fdiv" | "frem")
        || ["llvm.sqrt.", "sqrt.rn."].iter().any(|it| line.contains(it));
    opcode(line) == "phi" || Effect::of(line) == Effect::None && !is_slow
}

/// Moves all of `blocks` into the first, which then goes straight to `join`.
fn join_up(function: &mut Function, blocks: &[usize], join: usize) {
    let mut choice = Choice { function, lines: Vec::new(), taken: HashMap::new() };
    choice.leave(blocks[0], "true");
    for &block in &blocks[1..] {
        let it = choice.function.blocks[block].clone();
        for line in it.work() {
            match (result(line).0, choice.merge(line, &it.label)) {
                (Some(name), Some((kind, value))) => {
                    choice
                        .lines
                        .push(format!("{name} = select i1 true, {kind} {value}, {kind} {value}"));
                }
                // It may now get a value that means nothing.
                _ => choice.lines.push(line.replace(" noundef", "")),
            }
        }
        let ways = choice.taken[&it.label].clone().into_iter().map(|way| way.1);
        let is_reached = ways.reduce(|a, b| choice.compute(format!("or i1 {a}, {b}")));
        choice.leave(block, &is_reached.expect("a case has a way in"));
        choice.function.blocks[block].lines = vec!["unreachable".into()];
    }

    let [start, label] = [blocks[0], join].map(|block| choice.function.blocks[block].label.clone());
    for (index, line) in choice.function.blocks[join].lines.clone().iter().enumerate() {
        let (Some((front, mut pairs)), Some((_, value))) = (phi(line), choice.merge(line, &label))
        else {
            break;
        };
        pairs.retain(|(_, before)| choice.taken[&label].iter().all(|way| way.0 != *before));
        pairs.push((&value, &start));
        choice.function.blocks[join].lines[index] = phi_of(front, &pairs);
    }
    let Choice { function, lines, .. } = choice;
    let block = &mut function.blocks[blocks[0]];
    block.lines.pop();
    block.lines.extend(lines.into_iter().chain([format!("br label {label}")]));
}

/// A choice that is becoming straight code.
struct Choice<'a> {
    function: &'a mut Function,
    lines: Vec<String>,
    /// For a block's label, each block that leads to it, and whether the thread would have come that way.
    taken: HashMap<String, Vec<(String, String)>>,
}

impl Choice<'_> {
    fn compute(&mut self, instruction: String) -> String {
        let name = self.function.fresh();
        self.lines.push(format!("{name} = {instruction}"));
        name
    }

    /// Notes the ways out of a block. Its condition means nothing unless it `is_reached`.
    fn leave(&mut self, block: usize, is_reached: &str) {
        let block = self.function.blocks[block].clone();
        let holds = branch(block.end()).map_or("true", |it| it.0);
        let first = self.compute(format!("select i1 {is_reached}, i1 {holds}, i1 false"));
        let second = self.compute(format!("xor i1 {is_reached}, {first}"));
        for (label, is_taken) in labels(block.end()).zip([first, second]) {
            self.taken.entry(label.into()).or_default().push((block.label.clone(), is_taken));
        }
    }

    /// If `line` is a `phi` of the block with this `label`, its type, and its value by the ways from within the choice.
    fn merge<'line>(&mut self, line: &'line str, label: &str) -> Option<(&'line str, String)> {
        let (front, pairs) = phi(line)?;
        let (kind, mut merged) = (front.split_once(" phi ")?.1, String::from("poison"));
        for (before, is_taken) in self.taken[label].clone() {
            let value = pairs.iter().find(|pair| pair.1 == before)?.0;
            merged = self.compute(format!("select i1 {is_taken}, {kind} {value}, {kind} {merged}"));
        }
        Some((kind, merged))
    }
}
