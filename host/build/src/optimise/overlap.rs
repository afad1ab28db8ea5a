//! Lets a kernel work out its first addresses while the launch that it overlaps is still ending.
//!
//! An entry begins by waiting for that launch, and a `Grid` then loads the state that it has left. Both go down past all
//! that only computes, in their order, and with whatever uses their results:
//!
//! ```text
//! wait, load state, compute, check, load data    becomes    compute, check, wait, load state, load data
//! ```
//!
//! A check that fails gets a wait of its own, so every thread still waits before it touches global memory or ends.

use super::{
    effect::{Effect, loads_state},
    ir::{Function, assembly, names, opcode, result},
};
use std::{collections::HashSet, mem};

const WAIT: &str = "griddepcontrol.wait;";

pub(super) fn wait_late(function: &mut Function) {
    let is_wait = |line: &String| assembly(line) == Some(WAIT);
    let Some(at) = function.blocks[0].lines.iter().position(is_wait) else { return };
    let (to, from) = function.edges();
    let (mut block, mut rest) = (0, function.blocks[0].lines.split_off(at));
    // What goes down, and the names of its results.
    let (mut moved, mut late) = (Vec::new(), HashSet::new());
    loop {
        let mut lines = mem::take(&mut rest).into_iter();
        let stop = loop {
            let line = lines.next().expect("a block ends with an instruction that stops this");
            let is_late = names(&line).any(|name| late.contains(name));
            if goes_along(&line) || is_late && only_computes(&line) {
                late.extend(result(&line).0.map(String::from));
                moved.push(line);
            } else if only_computes(&line) {
                function.blocks[block].lines.push(line);
            } else {
                break line;
            }
        };
        let uses_late = |line: &String| names(line).any(|name| late.contains(name));
        let (ends, others): (Vec<usize>, Vec<usize>) = to[block].iter().partition(|&&next| {
            function.blocks[next].is_fatal() && !function.blocks[next].lines.iter().any(uses_late)
        });
        // A block with another way in, such as a loop's first, would wait again.
        let is_plain =
            |next: usize| from[next].len() == 1 && opcode(&function.blocks[next].lines[0]) != "phi";
        match others[..] {
            [next] if opcode(&stop) == "br" && !uses_late(&stop) && is_plain(next) => {
                function.blocks[block].lines.push(stop);
                for end in ends {
                    let lines = &mut function.blocks[end].lines;
                    let phis = lines.iter().take_while(|line| opcode(line) == "phi").count();
                    if !is_wait(&lines[phis]) {
                        lines.insert(phis, moved[0].clone());
                    }
                }
                (block, rest) = (next, mem::take(&mut function.blocks[next].lines));
            }
            _ => {
                return function.blocks[block]
                    .lines
                    .extend(moved.into_iter().chain([stop]).chain(lines));
            }
        }
    }
}

/// Whether it keeps its place behind the wait, and yet is no reason to wait now.
fn goes_along(line: &str) -> bool {
    loads_state(line)
        || assembly(line)
            .is_some_and(|text| text.starts_with("griddepcontrol.") || text.ends_with("%clock;"))
}

fn only_computes(line: &str) -> bool {
    // A comment hides a value from LLVM, and a shared array's declaration gives its address.
    let is_inert = |text: &str| {
        text.starts_with("/*") && text.ends_with("*/") && !text.contains(';')
            || text.starts_with("{ .shared ")
    };
    matches!(Effect::of(line), Effect::None | Effect::Divides | Effect::Marks)
        || assembly(line).is_some_and(is_inert)
}

#[cfg(test)]
mod tests {
    use super::{super::ir::each_function, wait_late};

    /// The comments of the lines, in the order in which they come out, when `line` follows a check.
    fn order(line: &str) -> String {
        let ir = format!(
            r#"define ptx_kernel void @f(i64 %a) {{
entry:
  call void asm sideeffect "griddepcontrol.wait;", ""() ; wait
  %s = call i32 asm sideeffect "ld.relaxed.gpu.global.b32 $0, [$1]; // state", ""(i64 %a) ; state
  %t = add i32 %s, 1 ; tag
  call void asm sideeffect "griddepcontrol.launch_dependents;", ""() ; release
  %c = icmp eq i64 %a, 0 ; check
  br i1 %c, label %panic, label %next
panic:
  call void @panic() ; panic
  unreachable
next:
  {line} ; line
  %b = add i64 %a, 4 ; address
  br label %again
again:
  br label %again
}}
"#
        );
        let ir = each_function(&ir, wait_late);
        ir.lines().filter_map(|line| Some(line.split_once(" ; ")?.1)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_wait_passes_only_what_computes_and_a_panic_waits_too() {
        let late = "check wait panic line address wait state tag release";
        assert_eq!(order("%d = udiv i64 7, %a"), late);
        let call = |text| format!("call void asm sideeffect \"{text}\", \"\"(i64 %a)");
        for line in [
            "ld.weak.global.b32 $0, [$1]; // input",
            "ld.relaxed.gpu.global.b32 $0, [$1];",
            "st.global.b32 [$0], 1;",
            "prefetch.global.L2 [$0];",
            "/* */ st.global.b32 [$0], 1; /* */",
            "exit;",
        ]
        .map(call)
        .into_iter()
        .chain(["call void @other()".into(), "%d = load i32, ptr %p".into()])
        {
            assert_eq!(
                order(&line),
                "check wait panic wait state tag release line address",
                "{line}"
            );
        }
    }
}
