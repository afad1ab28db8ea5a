//! Keeps a load that is meant for later from holding up a loop now.
//!
//! A warp has six *scoreboards*, which count its loads in flight, and a use of a value waits for all the loads on that
//! value's scoreboard. Where a loop is the first to use what was loaded before it, such as weights or a grid's state, that wait
//! stays in every turn. If `ptxas` gives the loop's own loads the same scoreboard, each turn then waits for them as soon as they
//! have started. A call waits for all the scoreboards, so such a loop gets an empty one before it.

use super::{
    effect::{Effect, loads_state},
    ir::{Function, assembly, opcode, operands, result},
};
use std::collections::HashMap;

/// What is called.
pub(super) const DEFINITION: &str = "define internal void @gridsync_await_loads() noinline {
  call void asm sideeffect \"\", \"\"()
  ret void
}
";

/// Only an outermost loop with a barrier gets the call. That is a persistent kernel's, beside which it takes no time.
pub(super) fn protect(function: &mut Function) {
    let (loops, (_, from), order) = (function.loops(), function.edges(), function.order());
    for (number, it) in loops.iter().enumerate() {
        let header = it.blocks[0];
        let lines = |is_inside: bool| {
            let blocks = order.iter().filter(move |block| it.blocks.contains(block) == is_inside);
            blocks.flat_map(|&block| &function.blocks[block].lines).map(String::as_str)
        };
        let is_inner = loops[number + 1..].iter().any(|outer| outer.blocks.contains(&header));
        if is_inner || !lines(true).any(is_barrier) {
            continue;
        }
        let is_data = |line: &str| Effect::of(line).loads_global();
        let uses_earlier = |is_load: fn(&str) -> bool| {
            let before = loaded(lines(false), is_load);
            let mut used = lines(true).filter(|line| opcode(line) != "phi").flat_map(operands);
            used.any(|it| before.contains_key(it))
        };
        let within = loaded(lines(true), is_data);
        let phis = function.blocks[header].lines.iter().filter(|it| opcode(it) == "phi");
        let loads_ahead = phis.flat_map(|it| operands(it)).any(|it| within.contains_key(it));
        // Every kernel with a grid uses its state, and a short one would notice the wait for that.
        if loads_ahead && uses_earlier(is_data)
            || outlasts_barrier(lines(true), &within) && uses_earlier(loads_state)
        {
            let entry = from[header].iter().find(|&&block| block != it.latch);
            let lines = &mut function.blocks[*entry.expect("a loop has a way in")].lines;
            lines.insert(lines.len() - 1, "call void @gridsync_await_loads()".into());
        }
    }
}

/// Of more than a warp.
fn is_barrier(line: &str) -> bool {
    line.contains("@llvm.nvvm.barrier.")
        || assembly(line).is_some_and(|it| it.starts_with("bar") && !it.starts_with("bar.warp"))
}

/// Whether one of the `loaded` values of an `Input` is first used past a barrier, and so is in flight across that.
fn outlasts_barrier<'a>(
    lines: impl Iterator<Item = &'a str>,
    loaded: &HashMap<&str, &str>,
) -> bool {
    let (mut in_flight, mut barriers) = (HashMap::new(), 0);
    lines.filter(|line| !renames(line)).any(|line| {
        barriers += usize::from(is_barrier(line));
        if let (Some(name), Effect::Loads { constant: true, .. }) =
            (result(line).0, Effect::of(line))
        {
            in_flight.insert(name, barriers);
        }
        let mut used = operands(line).filter_map(|name| in_flight.remove(loaded.get(name)?));
        used.any(|since| since < barriers)
    })
}

fn renames(line: &str) -> bool {
    ["phi", "bitcast", "extractvalue", "trunc", "lshr"].contains(&opcode(line))
}

/// The names of what these lines load, before any arithmetic. For each, that of its load.
fn loaded<'a>(
    lines: impl Iterator<Item = &'a str>,
    is_load: fn(&str) -> bool,
) -> HashMap<&'a str, &'a str> {
    let mut values = HashMap::new();
    for line in lines {
        let name = result(line).0;
        let load = if is_load(line) {
            name
        } else {
            operands(line).find_map(|it| values.get(it).copied()).filter(|_| renames(line))
        };
        values.extend(name.zip(load));
    }
    values
}
