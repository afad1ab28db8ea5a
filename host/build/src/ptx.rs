//! What is done to the PTX after the compiler has written it.

use std::collections::BTreeSet;

/// Opens the comment that `#[kernel]` leaves in an entry. Its last two numbers are the bounds.
pub(crate) const ENTRY_MARK: &str = "// gridsync entry";

/// The names of the kernels.
pub(crate) fn entries(ptx: &str) -> BTreeSet<String> {
    let openings = ptx.lines().filter_map(|line| line.split_once(".entry "));
    openings.filter_map(|(_, rest)| rest.split('(').next()).map(String::from).collect()
}

/// Puts each entry's launch bounds before its body. Neither back end has an attribute for them.
pub(crate) fn with_launch_bounds(ptx: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    let mut body = None;
    for line in ptx.lines() {
        if line.contains(".entry ") {
            body = None;
        } else if line == "{" && body.is_none() {
            body = Some(lines.len());
        }
        if let (Some(numbers), Some(brace)) = (line.trim().strip_prefix(ENTRY_MARK), body) {
            let mut numbers = numbers.split_whitespace().rev();
            let (blocks, threads) = (numbers.next(), numbers.next());
            for (directive, bound) in [(".minnctapersm", blocks), (".maxntid", threads)] {
                if let Some(bound) = bound.filter(|&bound| bound != "0") {
                    lines[brace].insert_str(0, &format!("{directive} {bound}\n"));
                }
            }
        }
        lines.push(line.into());
    }
    lines.join("\n") + "\n"
}

/// Does 16-bit negation and division in 32 bits. The driver's compiler takes the results of `neg.s16` and `abs.s16` to be
/// in range, so that `i16::MIN.wrapping_neg()` would widen to +32768. For a division, which LLVM narrows wherever it can,
/// it calls a slow function, even with a constant divisor.
pub(crate) fn with_wide_arithmetic(ptx: &str) -> String {
    let widened = |line: &str| {
        let (opcode, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (name, sign) = opcode.strip_suffix("16")?.split_once('.')?;
        if !matches!((name, sign), ("neg" | "abs" | "div" | "rem", "s" | "u")) {
            return None;
        }
        let (to, from) = operands.trim().split_once(", ")?;
        let (mut text, mut wide) = (String::from("\t{ .reg .b32 wide<2>;"), String::new());
        for (index, operand) in from.split(", ").enumerate() {
            text += &format!(" cvt.{sign}32.{sign}16 wide{index}, {operand};");
            wide += &format!(", wide{index}");
        }
        Some(format!("{text} {name}.{sign}32 wide0{wide}; cvt.u16.u32 {to}, wide0; }}\n"))
    };
    ptx.lines().map(|line| widened(line).unwrap_or_else(|| format!("{line}\n"))).collect()
}

/// Drops the lines that are empty or only a comment, other than gridsync's marks. They are a third of
/// the text, all of which is embedded in the program.
pub(crate) fn without_comments(ptx: &str) -> String {
    let wanted = |line: &str| {
        line.starts_with("// gridsync ") || !(line.is_empty() || line.starts_with("//"))
    };
    ptx.lines().filter(|line| wanted(line.trim())).flat_map(|line| [line, "\n"]).collect()
}

/// Fails if the text has something that the card would run otherwise than its source says.
pub(crate) fn check(ptx: &str) -> Result<(), String> {
    if let Some(barrier) = hand_written_aligned_barrier(ptx) {
        return Err(format!(
            "`{barrier}` in an `asm!` is an aligned barrier. The compiler may copy it into both sides of \
             a branch, which is undefined behaviour. Use `block.sync()`, a `NamedBarrier`, or the \
             unaligned `barrier` instruction"
        ));
    }
    // rust-cuda shows only its PTX, in which the ordering is already gone.
    if cfg!(feature = "nvvm") && has_core_atomic(ptx) {
        return Err(
            "a kernel uses `core::sync::atomic`, which loses its ordering on this target. Use \
                    `atomic(i)` of a `Global` or a shared array"
                .into(),
        );
    }
    Ok(())
}

/// An aligned barrier inside inline assembly, which LLVM may copy under any back end but the default.
fn hand_written_aligned_barrier(ptx: &str) -> Option<&str> {
    let inline = ptx.split("// begin inline asm").skip(1);
    let lines =
        inline.flat_map(|rest| rest.split("// end inline asm").take(1).flat_map(str::lines));
    let code = lines.flat_map(|line| line.split("//").take(1));
    let mut words =
        code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)));
    words.find(|word| {
        ["bar.sync", "bar.arrive", "bar.red", "bar.cta"].iter().any(|start| word.starts_with(start))
            || (word.starts_with("barrier.") && word.contains(".aligned"))
    })
}

/// Whether the compiler itself has emitted an atomic, as it does for `core::sync::atomic`.
fn has_core_atomic(ptx: &str) -> bool {
    let mut outside =
        ptx.split("// end inline asm").filter_map(|rest| rest.split("// begin inline asm").next());
    outside.any(|text| text.lines().any(|line| line.trim_start().starts_with("atom.")))
}

/// The functions and variables that are declared and not defined, less those that the driver supplies.
pub(crate) fn undefined_symbols(ptx: &str) -> Vec<String> {
    let from_driver = |name: &str| {
        ["vprintf", "vfprintf", "malloc", "free", "__assertfail", "__profile"].contains(&name)
            || ["cudaGraph", "cudaDeviceSynchronize", "__cuda", "cnp"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    let declarations = ptx.lines().filter_map(|line| line.strip_prefix(".extern "));
    // Dynamic shared memory is declared in this way too.
    let names = declarations.filter(|rest| !rest.starts_with(".shared")).filter_map(|rest| {
        // The name follows a function's result, which is in brackets, and every other word.
        let rest = rest.split_once(") ").map_or(rest, |(_, rest)| rest);
        rest.split(['(', '[', ';']).next()?.split_whitespace().last()
    });
    names.filter(|name| !from_driver(name)).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, threads: u32, blocks: u32) -> String {
        format!(".entry {name}(\n)\n{{\n\t{ENTRY_MARK} 1 77 {threads} {blocks}\n\tret;\n}}\n")
    }

    #[test]
    fn each_entry_gets_its_own_bounds() {
        let ptx =
            with_launch_bounds(&(entry("a", 512, 2) + &entry("b", 0, 0) + &entry("c", 64, 0)));
        assert!(ptx.contains(".entry a(\n)\n.maxntid 512\n.minnctapersm 2\n{"), "{ptx}");
        assert!(ptx.contains(".entry b(\n)\n{"), "{ptx}");
        assert!(ptx.contains(".entry c(\n)\n.maxntid 64\n{"), "{ptx}");
    }

    #[test]
    fn only_16_bit_negation_and_division_are_widened() {
        let others = "\tneg.s32 \t%r1, %r2;\n\tadd.s16 \t%rs1, %rs2, 1;\n\tneg.f16 \t%rs1, %rs2;\n";
        assert_eq!(with_wide_arithmetic(others), others);
        assert_eq!(
            with_wide_arithmetic("\tabs.s16 \t%rs1, %rs2;"),
            "\t{ .reg .b32 wide<2>; cvt.s32.s16 wide0, %rs2; abs.s32 wide0, wide0; cvt.u16.u32 %rs1, wide0; }\n"
        );
        let rest =
            "cvt.u32.u16 wide1, 7; rem.u32 wide0, wide0, wide1; cvt.u16.u32 %rs1, wide0; }\n";
        assert!(with_wide_arithmetic("\trem.u16 \t%rs1, %rs2, 7;").ends_with(rest));
    }

    #[test]
    fn what_nobody_defines_is_named() {
        let ptx = ".extern .func  (.param .b32 func_retval0) abs\n(\n.extern .func abort()\n\
                   .extern .global .align 4 .b8 errno[4];\n.extern .shared .align 16 .b8 room[];\n\
                   .extern .func  (.param .b32 func_retval0) vprintf\n.func helper\n";
        assert_eq!(undefined_symbols(ptx), ["abs", "abort", "errno"]);
    }

    #[test]
    fn only_atomics_outside_inline_assembly_are_cores() {
        let inline = "// begin inline asm\n\tatom.add.u32 a, [b], 1;\n// end inline asm\n";
        assert!(
            !has_core_atomic(inline)
                && has_core_atomic(&format!("{inline}\tatom.add.u32 a, [b], 1;"))
        );
    }

    #[test]
    fn only_aligned_barriers_in_inline_assembly_are_flagged() {
        let inline =
            |text| format!("// begin inline asm\n\t{text}\n// end inline asm\nbar.sync 0;");
        assert_eq!(hand_written_aligned_barrier(&inline("bar.sync 0;")), Some("bar.sync"));
        for aligned in [
            "barrier.sync.aligned 1, 64;",
            "barrier.cluster.wait.aligned;",
            "{bar.cta.arrive 1, 64;}",
            "again:bar.red.or.pred p, 0, q;",
        ] {
            assert!(hand_written_aligned_barrier(&inline(aligned)).is_some(), "{aligned}");
        }
        for other in ["barrier.sync 0; // as bar.sync", "bar.warp.sync 7;", "mov.b32 bar.x, 0;"] {
            assert_eq!(hand_written_aligned_barrier(&inline(other)), None);
        }
    }
}
