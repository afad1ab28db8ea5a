//! Keeps LLVM from copying an instruction that a warp executes together.
//!
//! rustc marks no `asm!` as `convergent`, so LLVM may put one on both sides of a divergent branch. A shuffle then waits
//! for its other copy, at many times the cost, and an aligned instruction such as `mma` is undefined.

use super::ir;

/// The module `ir`, with that mark on each such `asm!`.
pub(crate) fn mark(ir: &str) -> String {
    let mut marked = String::with_capacity(ir.len());
    for line in ir.split_inclusive('\n') {
        match line.rfind(')').filter(|_| is_collective(line)) {
            Some(end) => marked.extend([&line[..=end], " convergent", &line[end + 1..]]),
            None => marked.push_str(line),
        }
    }
    marked
}

fn is_collective(line: &str) -> bool {
    let marks = [".sync", ".aligned", "activemask"];
    ir::assembly(line).is_some_and(|text| marks.iter().any(|it| text.contains(it)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_a_warp_does_together_is_marked() {
        let call = |text, mark| {
            format!(
                "  %a = call i32 asm sideeffect \"{text}\", \"=r,r\"(i32 %b){mark} #3, !srcloc !7\n"
            )
        };
        for text in ["shfl.sync.down.b32 $0, $1, 1, 31, -1;", "wgmma.commit_group.aligned;"] {
            assert_eq!(super::mark(&call(text, "")), call(text, " convergent"));
        }
        for other in
            [&call("ld.weak.global.b32 $0, [$1];", ""), "@a = constant [9 x i8] c\"x.sync()\"\n"]
        {
            assert_eq!(super::mark(other), other);
        }
    }
}
