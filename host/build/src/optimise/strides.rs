//! Gives a loop over a short array, such as `block.indices(2048)`, the same number of turns in every thread.
//!
//! Its start is the thread's rank, and its step the block's size, which only `ptxas` will know. That cannot count such a
//! loop's turns, and so surrounds two of them with 50 instructions. It does unroll a loop from zero, in which a thread sits
//! out any turn that is past its end. A loop that loads global memory is left to [`batches`](super::batches).

use super::{
    effect::Effect,
    ir::{Block, Function, binary, branch, names, opcode, phi, phi_of, renamed, result},
};
use std::collections::HashMap;

/// The longest such array.
const LONGEST: u32 = 4096;

/// Gives the block of each loop that it has changed.
pub(super) fn count_alike(function: &mut Function) -> Vec<usize> {
    let indices = function.indices();
    let plain = function.loops().into_iter().filter(|it| it.blocks.len() == 1).map(|it| it.latch);
    plain.filter(|&at| rewrite(function, at, &indices).is_some()).collect()
}

/// The loop is the block `at`. It becomes a head, itself and a tail. Nothing has changed if this gives `None`.
fn rewrite(function: &mut Function, at: usize, indices: &HashMap<String, usize>) -> Option<()> {
    let old = function.blocks[at].clone();
    let definition = |name| old.lines.iter().find(|line| result(line).0 == Some(name));
    let (condition, targets) = branch(old.end())?;
    let (test, ("i64", next, bound)) =
        definition(condition).and_then(|it| Some((it, binary(it)?)))?
    else {
        return None;
    };
    let (bound, stays) =
        (bound.parse::<u32>().ok().filter(|&it| it <= LONGEST)?, targets[0] == old.label);
    let (end, exit) = match (test.contains(" ult "), test.contains(" ugt "), stays) {
        (true, _, true) => (bound, targets[1]),
        (_, true, false) => (bound + 1, targets[0]),
        _ => return None,
    };
    let (_, a, b) = binary(definition(next).filter(|it| result(it).1.starts_with("add nuw "))?)?;
    let (index, step) = if definition(a).is_some() { (a, b) } else { (b, a) };

    // Each `phi` up to its bracket, its name, its first value with the block that that is from, and its next.
    let (phis, work) = old.work().split_at(old.lines.iter().position(|it| opcode(it) != "phi")?);
    let mut carried = Vec::new();
    for line in phis {
        let (front, mut pairs) = phi(line)?;
        pairs.sort_by_key(|pair| pair.1 == old.label);
        carried.push((front, result(line).0?, pairs[0], pairs[1].0));
    }
    let (_, _, (start, entry), _) =
        carried.remove(carried.iter().position(|it| (it.1, it.3) == (index, next))?);
    let is_local = |effect: Effect| {
        !effect.loads_global() && !matches!(effect, Effect::Other | Effect::Shuffles)
    };
    let is_lost = |name| definition(name).is_some() && carried.iter().all(|it| it.3 != name);
    let after = &function.blocks[indices[exit]].lines;
    if !step.starts_with('%')
        || definition(step).is_some()
        || !work.iter().map(|line| Effect::of(line)).all(is_local)
        || after.iter().flat_map(|line| names(line)).any(is_lost)
    {
        return None;
    }

    let ([head, tail, it], body) = ([(); 3].map(|()| function.fresh()), &old.label);
    let mut new = HashMap::from([(body.clone(), tail.clone())]);
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for (front, name, (before, _), next) in carried {
        let merged = function.fresh();
        first.push(phi_of(front, &[(before, entry), (&merged, &tail)]));
        let front = format!("{merged} = {}", result(front).1);
        last.push(phi_of(&front, &[(next, body), (name, &head)]));
        new.insert(next.into(), merged);
    }
    // The first turn is taken whatever the start.
    first.extend([
        format!("{it} = phi i32 [ 0, {entry} ], [ {it}.next, {tail} ]"),
        format!("{it}.starts = icmp ult i64 {start}, {end}"),
        format!("{it}.start = trunc i64 {start} to i32"),
        format!("{it}.rest = sub i32 {end}, {it}.start"),
        format!("{it}.left = select i1 {it}.starts, i32 {it}.rest, i32 1"),
        format!("{it}.wide = zext i32 {it} to i64"),
        format!("{index} = add i64 {start}, {it}.wide"),
        format!("{it}.has = icmp ult i32 {it}, {it}.left"),
        format!("br i1 {it}.has, label {body}, label {tail}"),
    ]);
    last.extend([
        format!("{it}.fits = icmp ult i64 {step}, {end}"),
        format!("{it}.narrow = trunc i64 {step} to i32"),
        format!("{it}.step = select i1 {it}.fits, i32 {it}.narrow, i32 {end}"),
        format!("{it}.next = add i32 {it}, {it}.step"),
        format!("{it}.more = icmp ult i32 {it}.next, {end}"),
        format!("br i1 {it}.more, label {head}, label {exit}"),
    ]);
    let entry = &mut function.blocks[indices[entry]];
    entry.set_end(renamed(entry.end(), &[(body.clone(), head.clone())].into()));
    // The pass `lcssa` has made each use after the loop go through a `phi` there.
    function.blocks[indices[exit]].lines.iter_mut().for_each(|line| *line = renamed(line, &new));
    function.blocks[at].lines = [work, &[format!("br label {tail}")]].concat();
    function
        .blocks
        .extend([Block { label: head, lines: first }, Block { label: tail, lines: last }]);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::ir::each_function;

    const SUM: &str = "define i32 @sum(i64 %rank, i64 %threads) {
entry:
  br label %turn
turn:
  %i = phi i64 [ %rank, %entry ], [ %next, %turn ]
  %sum = phi i32 [ %more, %turn ], [ 0, %entry ]
  %next = add nuw nsw i64 %i, %threads
  %x = call i32 asm sideeffect \"ld.weak.shared.b32 $0, [$1];\", \"=r,l\"(i64 %i)
  %more = add i32 %sum, %x
  %again = icmp samesign ult i64 %next, 2048
  br i1 %again, label %turn, label %end
end:
  %result = phi i32 [ %more, %turn ]
  ret i32 %result
}";

    #[test]
    fn only_a_short_loop_on_chip_is_changed() {
        let changes = |old, new| {
            let mut count = 0;
            each_function(&SUM.replace(old, new), |it| count = super::count_alike(it).len());
            count == 1
        };
        assert!(changes("2048", "4096"));
        for (old, new) in [
            ("2048", "4097"),
            ("2048", "%rank"),
            ("ld.weak.shared", "ld.weak.global"),
            ("ld.weak", "ld.acquire.cta"),
            ("add nuw", "add"),
            ("%i, %threads", "%i, 32"),
            ("%i, %threads", "%i, %i"),
            // A thread that sits out the last turn would not have it.
            ("[ %more, %turn ]\n", "[ %x, %turn ]\n"),
        ] {
            assert!(!changes(old, new), "{new}");
        }
    }
}
