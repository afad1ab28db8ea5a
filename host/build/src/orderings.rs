//! Refuses `core::sync::atomic` with an ordering stronger than `Relaxed`.
//!
//! LLVM's PTX back end drops the ordering of a read-modify-write, and with it the other half of whatever a load, a store
//! or a fence was to pair with. The simulator sees none of them. gridsync's own atomics are inline PTX.

use crate::optimise::ir;

/// Fails if the module `ir`, in LLVM's text, has such an operation. It holds only what the kernels use.
pub(crate) fn check(ir: &str) -> Result<(), String> {
    let mut function = "";
    for line in ir.lines() {
        if line.starts_with("define ") {
            function = ir::callee(line).unwrap_or(line);
        } else if let Some((operation, ordering)) = ordered(line) {
            return Err(format!(
                "`{function}` has {operation} of `core::sync::atomic` with the ordering `{ordering}`. This \
                 target does not keep every ordering, so only `Relaxed` is allowed. Use `atomic(i)` of a \
                 `Global` or a shared array, and `gridsync_device::fence`"
            ));
        }
    }
    Ok(())
}

/// The operation on this line and its ordering, in Rust's words, if that is stronger than `Relaxed`.
fn ordered(line: &str) -> Option<(&'static str, &'static str)> {
    let operation = match ir::opcode(line) {
        "load" => "a load",
        "store" => "a store",
        "fence" => "a fence",
        "atomicrmw" | "cmpxchg" => "a read-modify-write",
        _ => return None,
    };
    let ordering = line.split([' ', ',']).find_map(|word| match word {
        "acquire" => Some("Acquire"),
        "release" => Some("Release"),
        "acq_rel" => Some("AcqRel"),
        "seq_cst" => Some("SeqCst"),
        _ => None,
    });
    Some((operation, ordering?))
}

#[cfg(test)]
mod tests {
    use super::check;

    fn function(line: &str) -> Result<(), String> {
        check(&format!("define range(i32 0, 2) i32 @step(ptr align(4) %0) {{\n  {line}\n}}\n"))
    }

    #[test]
    fn every_ordering_but_relaxed_is_named() {
        for (line, operation, ordering) in [
            ("%2 = load atomic i32, ptr %0 acquire, align 4", "a load", "Acquire"),
            ("store atomic volatile i32 1, ptr %0 release, align 4", "a store", "Release"),
            ("fence syncscope(\"singlethread\") seq_cst", "a fence", "SeqCst"),
            ("%2 = atomicrmw add ptr %0, i32 1 acq_rel, align 4", "a read-modify-write", "AcqRel"),
            (
                "%2 = cmpxchg weak ptr %0, i32 0, i32 1 monotonic acquire",
                "a read-modify-write",
                "Acquire",
            ),
        ] {
            let message = function(line).unwrap_err();
            assert!(message.starts_with(&format!("`step` has {operation} ")), "{message}");
            assert!(message.contains(&format!("`{ordering}`.")), "{message}");
        }
    }

    #[test]
    fn relaxed_atomics_and_inline_assembly_pass() {
        for line in [
            "%2 = atomicrmw add ptr %0, i32 1 monotonic, align 4",
            "%2 = load i32, ptr @acquire, align 4",
            "tail call void asm sideeffect \"// a fence to acquire with\", \"\"()",
        ] {
            assert_eq!(function(line), Ok(()));
        }
    }
}
