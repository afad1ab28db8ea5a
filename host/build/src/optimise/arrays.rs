//! Arrays stay in registers only if every index into them is a constant. This has the loops over them unrolled,
//! however long that makes the code, and finds those that are still in local memory afterwards.

use super::ir::{self, Function, callee, names, opcode, operands, result};
use crate::ptx::ENTRY_MARK;
use std::collections::{HashMap, HashSet};

/// Has LLVM unroll a loop fully, if it can count the turns or knows the most that there can be.
const UNROLL: &str = "!{!\"llvm.loop.unroll.enable\"}";

/// Each pointer into the function's local memory, and the `alloca` that it points into.
fn pointers(function: &Function) -> HashMap<&str, &str> {
    let arrays =
        function.lines().filter(|line| opcode(line) == "alloca").filter_map(|line| result(line).0);
    let mut pointers: HashMap<_, _> = arrays.map(|name| (name, name)).collect();
    let mut known = 0;
    while known < pointers.len() {
        known = pointers.len();
        for line in function
            .lines()
            .filter(|line| matches!(opcode(line), "getelementptr" | "phi" | "select"))
        {
            let array = operands(line).find_map(|name| pointers.get(name).copied());
            pointers.extend(result(line).0.zip(array));
        }
    }
    pointers
}

/// The array, if this picks a place in one at run time.
fn indexed<'a>(line: &str, pointers: &HashMap<&'a str, &'a str>) -> Option<&'a str> {
    let (name, rest) = result(line);
    pointers.get(name?).copied().filter(|_| names(rest).count() > 1)
}

/// Has each `memmove` of a constant length within an array go through a copy, which LLVM can keep in registers. Gives
/// whether there was one.
fn without_moves(function: &mut Function) -> bool {
    let pointers: HashSet<String> = pointers(function).into_keys().map(String::from).collect();
    let mut copies = Vec::new();
    for block in (0..function.blocks.len()).filter(|_| !pointers.is_empty()) {
        for line in std::mem::take(&mut function.blocks[block].lines) {
            let len = line
                .split_once(", i64 ")
                .and_then(|(_, rest)| rest.split(',').next()?.parse::<u32>().ok());
            let lines = match (callee(&line), &Vec::from_iter(names(&line))[..], len) {
                (Some("llvm.memmove.p0.p0.i64"), &[to, from], Some(len))
                    if pointers.contains(to) =>
                {
                    let copy = function.fresh();
                    copies.push(format!("{copy} = alloca [{len} x i8], align 16"));
                    let call = |(to, from)| {
                        format!(
                            "call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {from}, i64 {len}, i1 false)"
                        )
                    };
                    [(&*copy, from), (to, &*copy)].map(call).into()
                }
                _ => vec![line],
            };
            function.blocks[block].lines.extend(lines);
        }
    }
    function.blocks[0].lines.splice(..0, copies.iter().cloned());
    !copies.is_empty()
}

/// The module `ir`, with a hint to unroll the innermost loop around each such index. Kernels that need nothing more are
/// `optnone`, as they are done. `None` if that is all of them.
pub(super) fn with_unrolling(ir: &str) -> Option<String> {
    let metadata = ir::metadata(ir);
    let first = metadata
        .keys()
        .filter_map(|name| name[1..].parse::<usize>().ok())
        .max()
        .map_or(0, |last| last + 1);
    let has_hint = |line: &str| {
        let parts = ir::attached(line, "llvm.loop")
            .and_then(|name| metadata.get(name))
            .copied()
            .unwrap_or_default();
        parts.split([' ', ',', '}']).any(|part| metadata.get(part) == Some(&UNROLL))
    };
    let (mut hints, mut is_done) = (Vec::new(), true);
    let hinted = ir::each_function(ir, |function| {
        let had_moves = without_moves(function);
        let (pointers, mut seen) = (pointers(function), HashSet::new());
        let loops = if pointers.is_empty() { Vec::new() } else { function.loops() };
        let mut latches = Vec::new();
        for it in loops {
            let own: Vec<_> = it.blocks.into_iter().filter(|&block| seen.insert(block)).collect();
            let mut lines = own.into_iter().flat_map(|block| &function.blocks[block].lines);
            if lines.any(|line| indexed(line, &pointers).is_some())
                && !has_hint(function.blocks[it.latch].end())
            {
                latches.push(it.latch);
            }
        }
        if had_moves || !latches.is_empty() {
            is_done = false;
        } else if function.is_kernel() {
            function.head = function.head.replacen(" #", " noinline optnone #", 1);
        }
        for latch in latches {
            let (hint, latch) = (first + 1 + hints.len(), &mut function.blocks[latch]);
            latch.set_end(format!("{}, !llvm.loop !{hint}", ir::bare(latch.end())));
            hints.push(format!("!{hint} = distinct !{{!{hint}, !{first}}}\n"));
        }
    });
    (!is_done).then(|| format!("{hinted}!{first} = {UNROLL}\n{}", hints.concat()))
}

/// What a function has in local memory. Places in the source are metadata nodes, where the module has them.
pub(crate) struct Local {
    /// Its name, if it is a kernel.
    pub(crate) kernel: Option<String>,
    pub(crate) node: Option<String>,
    /// For each array, the first place that keeps it there.
    pub(crate) arrays: Vec<Option<String>>,
}

/// Whether this is the symbol of a function that every kernel can call, such as one that formats.
fn is_of_library(symbol: &str) -> bool {
    ["4core", "17compiler_builtins", "4libm", "15gridsync_device", "vprintf"]
        .iter()
        .any(|name| symbol.contains(name))
}

/// That of each function in the module `ir`, but for those of the libraries under every kernel.
pub(crate) fn in_local_memory(ir: &str) -> Vec<Local> {
    let (mut found, node) = (Vec::new(), |line: &str| ir::attached(line, "dbg").map(String::from));
    ir::each_function(ir, |function| {
        let kernel = function.is_kernel().then(|| function.name().to_owned());
        if kernel.is_some() || !is_of_library(function.name()) {
            let arrays = causes(function).into_iter().map(node).collect();
            // The entry's own place is within a macro of the library.
            let mark = function.lines().find(|line| line.contains(ENTRY_MARK));
            found.push(Local { kernel, node: node(mark.unwrap_or(&function.head)), arrays });
        }
    });
    found
}

/// For each array that is in local memory, the instruction most likely to be why. What a panic or `println!` formats
/// does not count.
fn causes(function: &Function) -> Vec<&str> {
    let (pointers, mut picked) = (pointers(function), HashSet::new());
    let (mut uses, mut named) = (Vec::new(), HashSet::new());
    for block in function
        .order()
        .into_iter()
        .map(|index| &function.blocks[index])
        .filter(|_| !pointers.is_empty())
    {
        for line in &block.lines {
            let (name, rest) = result(line);
            let is_picked =
                indexed(line, &pointers).is_some() || names(rest).any(|name| picked.contains(name));
            picked.extend(name.filter(|name| is_picked && pointers.contains_key(name)));
            let mut arrays = names(rest).filter_map(|name| pointers.get(name).copied());
            match (opcode(line), callee(line).unwrap_or_default()) {
                (_, name) if name.starts_with("llvm.lifetime") => {}
                ("load", _) if line.contains(" volatile ") => named.extend(arrays),
                ("call", name) if block.is_fatal() || is_of_library(name) => named.extend(arrays),
                ("store", _) if line.starts_with("store ptr %") => named.extend(arrays.next()),
                ("call", name) => {
                    uses.extend(arrays.map(|array| (name.starts_with("llvm."), array, &**line)))
                }
                ("load" | "store", _) => {
                    uses.extend(arrays.map(|array| (!is_picked, array, &**line)))
                }
                _ => {}
            }
        }
    }
    uses.sort_by_key(|&(is_innocent, ..)| is_innocent);
    uses.into_iter().filter(|(_, array, _)| named.insert(array)).map(|(.., line)| line).collect()
}
