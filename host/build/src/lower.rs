//! Rewrites, in LLVM's text, the operations for which its PTX back end does not give Rust's result.
//!
//! | operation | left to `llc` | here |
//! |---|---|---|
//! | `%` of floats | `x - trunc(x / y) * y`, wrong whenever that rounds | calls `fmod` |
//! | casts between floats and 128-bit integers | aborts | calls the function that other targets call |
//! | `-x`, `x.abs()` | `neg` and `abs`, which need not change the sign of a NaN | changes the bit, where it can be seen |
//!
//! The functions are those of `compiler_builtins`, which is linked into every Rust program. This runs after
//! the optimiser, which would bring the operations back.

use crate::optimise::ir;
use std::collections::BTreeSet;

/// Every function that [`arithmetic`] may add a call to.
pub(crate) const LIBRARY_FUNCTIONS: [&str; 10] = [
    "fmodf",
    "fmod",
    "__floattisf",
    "__floattidf",
    "__floatuntisf",
    "__floatuntidf",
    "__fixsfti",
    "__fixdfti",
    "__fixunssfti",
    "__fixunsdfti",
];

/// The module `ir`, with those operations replaced. One in a form that is not known here is an error.
pub(crate) fn arithmetic(ir: &str) -> Result<String, String> {
    let mut lowered = String::with_capacity(ir.len());
    // Values are numbered afresh in each function.
    for function in ir.split_inclusive("\n}\n") {
        let seen = signs_seen(function);
        for line in function.lines() {
            let replaced = Instruction::parse(line).and_then(|it| {
                it.library_call().or_else(|| seen.contains(it.result).then(|| it.on_sign_bit())?)
            });
            if replaced.is_none() && is_wrong_on_card(line, &seen) {
                return Err(format!(
                    "the card would get this operation wrong, and the builder cannot replace it: `{}`. \
                     Do it on one `f32` or `f64` at a time",
                    line.trim()
                ));
            }
            lowered += replaced.as_deref().unwrap_or(line);
            // The replacement keeps the source line, if there is one.
            if let (Some(_), Some(place)) = (replaced, ir::attached(line, "dbg")) {
                lowered.extend([", !dbg ", place]);
            }
            lowered.push('\n');
        }
    }
    Ok(lowered)
}

/// Whether this line has one of the operations. It looks only for their names, so that it finds what
/// [`Instruction`] misreads. `seen` is from [`signs_seen`].
fn is_wrong_on_card(line: &str, seen: &BTreeSet<&str>) -> bool {
    let Some(instruction) = line.strip_prefix("  ") else { return false };
    let unquoted = instruction.split('"').step_by(2);
    let words = unquoted.flat_map(|text| text.split([' ', ',', '(', ')', '<', '>']));
    let names = words.map(|word| match word.strip_prefix("@llvm.") {
        Some(intrinsic) => intrinsic.split('.').next().unwrap_or(intrinsic),
        None => word,
    });
    let is_unseen = |name| {
        Instruction::parse(line).is_some_and(|it| it.operation == name && !seen.contains(it.result))
    };
    names.clone().any(|name| match name {
        "frem" => true,
        "fneg" | "fabs" => !is_unseen(name),
        _ => is_cast(name) && names.clone().any(|name| name == "i128"),
    })
}

/// Whether an operation that needs a call is on a vector, which must be taken apart first.
pub(crate) fn needs_scalars(ir: &str) -> bool {
    let on_vector = |it: Instruction| match it.operation {
        "frem" => it.rest.contains(" x "),
        name => is_cast(name) && it.rest.contains(" x i128>"),
    };
    ir.lines().filter_map(Instruction::parse).any(on_vector)
}

fn is_cast(operation: &str) -> bool {
    matches!(operation, "sitofp" | "uitofp" | "fptosi" | "fptoui")
}

/// A line that defines a value.
struct Instruction<'a> {
    result: &'a str,
    /// An opcode, or the name of an [`ir::intrinsic`].
    operation: &'a str,
    /// What follows the result.
    rest: &'a str,
}

impl<'a> Instruction<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (result, rest) = ir::result(line);
        let operation = ir::intrinsic(line).unwrap_or(ir::opcode(line));
        Some(Self { result: result?, operation, rest })
    }

    /// The operands without their types, after the type of the first. For a cast the second is a type.
    fn operands(&self) -> Option<(&'a str, Vec<&'a str>)> {
        let list = self.rest.split_once(" @llvm.").map_or(Some(self.rest), |(_, call)| {
            Some(call.split_once('(')?.1.rsplit_once(')')?.0)
        })?;
        let mut words = words(list).skip_while(|word| {
            !(matches!(*word, "float" | "double" | "i128") || word.starts_with('<'))
        });
        let kind = words.next()?;
        let words = words.take_while(|word| !word.starts_with('!'));
        Some((kind, words.filter(|word| !matches!(*word, "to" | "noundef")).collect()))
    }

    fn library_call(&self) -> Option<String> {
        let is_wide =
            || words(self.rest).any(|word| !word.starts_with('%') && word.starts_with("i128"));
        if self.operation != "frem" && !(is_cast(self.operation) && is_wide()) {
            return None;
        }
        let (from, operands) = self.operands()?;
        let mode = |float| match float {
            "float" => Some("sf"),
            "double" => Some("df"),
            _ => None,
        };
        let (x, last) = (operands.first()?, *operands.last()?);
        let (to, function) = match (self.operation, from) {
            ("frem", "float") => (from, "fmodf".into()),
            ("frem", "double") => (from, "fmod".into()),
            ("sitofp", "i128") => (last, format!("__floatti{}", mode(last)?)),
            ("uitofp", "i128") => (last, format!("__floatunti{}", mode(last)?)),
            // These saturate, and give 0 for a NaN, as `as` does.
            ("fptosi", _) => ("i128", format!("__fix{}ti", mode(from)?)),
            ("fptoui", _) => ("i128", format!("__fixuns{}ti", mode(from)?)),
            _ => return None,
        };
        let y = if self.operation == "frem" { format!(", {from} {last}") } else { String::new() };
        Some(format!("  {} = call {to} @{function}({from} {x}{y})", self.result))
    }

    /// This `fneg` or `fabs`, as an operation on integers.
    fn on_sign_bit(&self) -> Option<String> {
        let (float, operands) = self.operands()?;
        let (name, bits) =
            [("float", 32), ("double", 64)].into_iter().find(|it| float.contains(it.0))?;
        let (integer, sign) = (float.replace(name, &format!("i{bits}")), 1u64 << (bits - 1));
        let (operation, mask) =
            if self.operation == "fneg" { ("xor", sign) } else { ("and", sign - 1) };
        let mask = if float == name { mask.to_string() } else { format!("splat (i{bits} {mask})") };
        let (result, x, id) = (self.result, operands.last()?, self.result.trim_matches(['%', '"']));
        Some(format!(
            "  %\"bits.{id}\" = bitcast {float} {x} to {integer}\n  \
             %\"signed.{id}\" = {operation} {integer} %\"bits.{id}\", {mask}\n  \
             {result} = bitcast {integer} %\"signed.{id}\" to {float}"
        ))
    }

    /// Whether Rust lets the result be the same for a NaN of either sign.
    fn ignores_sign_of_nan(&self) -> bool {
        const OPERATIONS: &str = "fadd fsub fmul fdiv frem fcmp fabs fpext fptrunc fptosi fptoui \
            fma sqrt minnum maxnum minimum maximum minimumnum maximumnum";
        if let Some(text) = ir::assembly(self.rest) {
            ["fma.", "sqrt.", "min.", "max.", "cvt."].iter().any(|start| text.starts_with(start))
        } else {
            OPERATIONS.split(' ').any(|name| name == self.operation)
        }
    }
}

/// The results of `fneg` and `fabs` that go to more than arithmetic. The others stay as they are, because
/// a card folds them into the instruction that uses them.
fn signs_seen(function: &str) -> BTreeSet<&str> {
    let signed = function.lines().filter_map(Instruction::parse);
    let signed: BTreeSet<_> =
        signed.filter(|it| matches!(it.operation, "fneg" | "fabs")).map(|it| it.result).collect();
    if signed.is_empty() {
        return signed;
    }
    let uses = function.lines().filter_map(|line| match Instruction::parse(line) {
        Some(it) => (!it.ignores_sign_of_nan()).then_some(it.rest),
        None => Some(line),
    });
    uses.flat_map(ir::names).filter(|name| signed.contains(name)).collect()
}

/// The parts between commas and spaces. Brackets and quotes stay whole, and with the word before a `(`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted, mut start, mut words) = (0, false, 0, Vec::new());
    for (at, character) in text.char_indices().chain([(text.len(), ',')]) {
        match character {
            '"' => quoted = !quoted,
            _ if quoted => {}
            '(' | '<' => depth += 1,
            ')' | '>' => depth -= 1,
            ' ' if text[at..].starts_with(" (") => {}
            ' ' | ',' if depth == 0 => {
                words.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    words.into_iter().filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{LIBRARY_FUNCTIONS, needs_scalars};

    fn arithmetic(ir: &str) -> String {
        super::arithmetic(ir).unwrap()
    }

    #[test]
    fn what_cannot_be_replaced_is_refused() {
        for line in [
            "%9 = frem half %1, %2",
            "%9 = frem <2 x float> %1, %2",
            "%9 = sitofp i128 %1 to half",
            "%9 = call <2 x i128> @llvm.fptosi.sat.v2i128.v2f32(<2 x float> %1)",
            "%9 = invoke i128 @llvm.fptoui.sat.i128.f32(float %1)",
            "%9 = invoke float @llvm.fabs.f32(float %1)",
            "%9 = fneg half %1\n  store half %9, ptr %0",
        ] {
            let message = super::arithmetic(&format!("  {line}\n")).unwrap_err();
            assert!(message.contains(line.lines().next().unwrap()), "{message}");
        }
    }

    #[test]
    fn remainders_and_wide_casts_become_calls() {
        for (from, to) in [
            ("frem float %1, 3.000000e+00", "float @fmodf(float %1, float 3.000000e+00)"),
            ("frem nnan double %1, %2, !a !3", "double @fmod(double %1, double %2)"),
            ("sitofp i128 %1 to double", "double @__floattidf(i128 %1)"),
            ("uitofp nneg i128 %\"a, b\" to float", "float @__floatuntisf(i128 %\"a, b\")"),
            (
                "uitofp i128 ptrtoint (ptr @x to i128) to float",
                "float @__floatuntisf(i128 ptrtoint (ptr @x to i128))",
            ),
            ("fptoui float %1 to i128", "i128 @__fixunssfti(float %1)"),
            (
                "notail call noundef i128 @llvm.fptosi.sat.i128.f64(double %1) #3",
                "i128 @__fixdfti(double %1)",
            ),
        ] {
            assert_eq!(arithmetic(&format!("  %9 = {from}\n")), format!("  %9 = call {to}\n"));
            assert!(LIBRARY_FUNCTIONS.iter().any(|name| to.contains(&format!("@{name}("))));
        }
    }

    #[test]
    fn a_replacement_keeps_its_source_line() {
        assert_eq!(
            arithmetic("  %9 = frem float %1, %2, !dbg !7, !a !3\n"),
            "  %9 = call float @fmodf(float %1, float %2), !dbg !7\n"
        );
    }

    #[test]
    fn what_the_card_does_right_stays() {
        let ir = "  %5 = fptosi float %i128 to i32\n  %2 = sitofp i64 %1 to float\n  %3 = call i64 @llvm.fptosi.sat.i64.f32(float %2)\n  \
                  %4 = fneg float %2\n  %5 = fmul float %4, %4\n  ret float %5\n}\n  ret float %4\n";
        assert_eq!(arithmetic(ir), ir);
        assert!(!needs_scalars(ir) && needs_scalars("  %3 = frem <2 x float> %1, %2"));
    }

    #[test]
    fn a_sign_that_can_be_seen_is_changed_as_a_bit() {
        let stored = |text| arithmetic(&format!("  %2 = {text}\n  store float %2, ptr %0\n"));
        assert!(stored("fneg float %1").contains("xor i32 %\"bits.2\", 2147483648\n"));
        let pair = stored("tail call <2 x double> @llvm.fabs.v2f64(<2 x double> %1)");
        assert!(pair.contains("and <2 x i64> %\"bits.2\", splat (i64 9223372036854775807)\n"));
    }
}
