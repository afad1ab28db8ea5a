//! Gives each value that a loop carries a start.
//!
//! In `let mut found = None; for .. { if .. { found = Some(load) } }`, the content has none, so its register is written only by
//! that load. `ptxas` 13.0 then takes the register to mean nothing where the condition fails. It joins the load to a neighbouring one
//! that every turn makes, and `found` is of the last turn.

use super::ir::{Function, opcode};

pub(super) fn define(function: &mut Function) {
    let (from, order) = (function.edges().1, function.order());
    let mut is_earlier = vec![false; from.len()];
    for block in order {
        if from[block].iter().any(|&before| !is_earlier[before]) {
            for line in function.blocks[block].lines.iter_mut().filter(|it| opcode(it) == "phi") {
                *line = line
                    .replace("[ undef,", "[ zeroinitializer,")
                    .replace("[ poison,", "[ zeroinitializer,");
            }
        }
        is_earlier[block] = true;
    }
}

#[cfg(test)]
mod tests {
    use super::{super::ir::each_function, define};

    #[test]
    fn only_a_loop_gets_a_start() {
        let ir = "define void @f(i1 %c) {
entry:
  br label %again
again:
  %found = phi i32 [ undef, %entry ], [ %next, %join ]
  %other = phi float [ poison, %entry ], [ %other, %join ]
  br i1 %c, label %case, label %join
case:
  br label %join
join:
  %next = phi i32 [ poison, %again ], [ 1, %case ]
  br label %again
}
";
        let expected = ir
            .replace("undef, %entry", "zeroinitializer, %entry")
            .replace("poison, %entry", "zeroinitializer, %entry");
        assert_eq!(each_function(ir, define), each_function(&expected, |_| ()));
    }
}
