//! LLVM's text, as functions of blocks of instructions. It expects a name on every value and block, which the pass
//! `instnamer` gives, so that they can be copied and moved. The functions that read one line take any module.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

/// A label and its instructions, of which the last says where to go next.
#[derive(Clone)]
pub(super) struct Block {
    /// With its `%`, as an instruction names it.
    pub(super) label: String,
    pub(super) lines: Vec<String>,
}

pub(super) struct Function {
    /// The line that begins with `define`.
    pub(super) head: String,
    pub(super) blocks: Vec<Block>,
    /// How many names have been made up.
    fresh: usize,
}

/// A loop with one way in, and one way back to its start.
pub(super) struct Loop {
    /// The indices of its blocks. Each comes after all that lead to it in a turn, so the header is first.
    pub(super) blocks: Vec<usize>,
    /// The block that goes back to the header.
    pub(super) latch: usize,
}

/// The module `ir`, after `change` has had each function.
pub(super) fn each_function(ir: &str, mut change: impl FnMut(&mut Function)) -> String {
    let (mut changed, mut lines) = (String::with_capacity(ir.len()), ir.lines());
    while let Some(line) = lines.next() {
        if line.starts_with("define ") {
            let mut function = Function::parse(line, &mut lines);
            change(&mut function);
            changed += &function.to_string();
        } else {
            changed.extend([line, "\n"]);
        }
    }
    changed
}

impl Function {
    fn parse<'a>(head: &str, lines: &mut impl Iterator<Item = &'a str>) -> Self {
        let mut blocks: Vec<Block> = Vec::new();
        for line in lines.take_while(|&line| line != "}").filter(|line| !line.is_empty()) {
            let last = blocks.last_mut().filter(|_| line.starts_with(' '));
            match last.map(|block| &mut block.lines) {
                // The cases of a `switch`.
                Some(lines) if line.starts_with("    ") || line.starts_with("  ]") => {
                    lines.last_mut().into_iter().for_each(|switch| *switch += line);
                }
                Some(lines) => lines.push(line.trim_start().into()),
                None => {
                    let label = format!("%{}", line.split(':').next().unwrap_or(line));
                    blocks.push(Block { label, lines: Vec::new() });
                }
            }
        }
        Self { head: head.into(), blocks, fresh: 0 }
    }

    /// Its symbol.
    pub(super) fn name(&self) -> &str {
        callee(&self.head).unwrap_or_default()
    }

    pub(super) fn is_kernel(&self) -> bool {
        self.head.contains(" ptx_kernel ")
    }

    /// A name that no value or block has.
    pub(super) fn fresh(&mut self) -> String {
        self.fresh += 1;
        format!("%gridsync.{}", self.fresh)
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().flat_map(|block| &block.lines).map(String::as_str)
    }

    /// The index of each block, by its label.
    pub(super) fn indices(&self) -> HashMap<String, usize> {
        self.blocks.iter().enumerate().map(|(index, block)| (block.label.clone(), index)).collect()
    }

    /// For each block, those that it may go to, and those that may go to it.
    pub(super) fn edges(&self) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
        let (indices, mut from) = (self.indices(), vec![Vec::new(); self.blocks.len()]);
        let targets = |block: &Block| labels(block.end()).map(|label| indices[label]).collect();
        let to: Vec<Vec<usize>> = self.blocks.iter().map(targets).collect();
        for (block, targets) in to.iter().enumerate() {
            targets.iter().for_each(|&target| from[target].push(block));
        }
        (to, from)
    }

    /// The blocks that can be reached, each before all that it leads to, except by going back to a loop's start.
    pub(super) fn order(&self) -> Vec<usize> {
        let (to, mut order) = (self.edges().0, Vec::new());
        let (mut path, mut seen) = (vec![(0, 0)], HashSet::from([0]));
        while let Some((block, tried)) = path.pop() {
            if let Some(&next) = to[block].get(tried) {
                path.push((block, tried + 1));
                path.extend(seen.insert(next).then_some((next, 0)));
            } else {
                order.push(block);
            }
        }
        order.reverse();
        order
    }

    /// Its loops, the smallest first, and so each before any that holds it.
    pub(super) fn loops(&self) -> Vec<Loop> {
        let (from, mut place) = (self.edges().1, vec![None; self.blocks.len()]);
        self.order().into_iter().enumerate().for_each(|(at, block)| place[block] = Some(at));
        let around = |header: usize| {
            let (back, entries): (Vec<usize>, Vec<usize>) =
                from[header].iter().partition(|&&block| place[block] >= place[header]);
            let (&[latch], [_]) = (&back[..], &entries[..]) else { return None };
            let (mut inside, mut pending) = (HashSet::from([header]), vec![latch]);
            while let Some(block) = pending.pop() {
                if place[block] < place[header] {
                    return None;
                }
                if inside.insert(block) {
                    pending.extend(&from[block]);
                }
            }
            let mut blocks = Vec::from_iter(inside);
            blocks.sort_by_key(|&block| place[block]);
            Some(Loop { blocks, latch })
        };
        let mut loops: Vec<_> = (0..from.len()).filter_map(around).collect();
        loops.sort_by_key(|it| it.blocks.len());
        loops
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.head)?;
        for block in &self.blocks {
            writeln!(f, "{}:", &block.label[1..])?;
            block.lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        writeln!(f, "}}")
    }
}

impl Block {
    /// The instruction that says where to go next.
    pub(super) fn end(&self) -> &str {
        self.lines.last().map_or("", String::as_str)
    }

    pub(super) fn set_end(&mut self, end: String) {
        self.lines.pop();
        self.lines.push(end);
    }

    /// All the others.
    pub(super) fn work(&self) -> &[String] {
        self.lines.split_last().map_or(&[], |(_, work)| work)
    }

    /// Whether a thread that comes here ends, as it does in a panic.
    pub(super) fn is_fatal(&self) -> bool {
        opcode(self.end()) == "unreachable"
    }
}

/// The name of the value that an instruction gives, if any, and the rest of it.
pub(crate) fn result(line: &str) -> (Option<&str>, &str) {
    let line = line.trim_start();
    let parts = line.starts_with('%').then(|| line.split_once(" = ")).flatten();
    parts.map_or((None, line), |(name, rest)| (Some(name), rest))
}

pub(crate) fn opcode(line: &str) -> &str {
    let mut words = result(line).1.split([' ', ',']);
    words.find(|word| !matches!(*word, "tail" | "notail" | "musttail")).unwrap_or_default()
}

/// An instruction without its metadata.
pub(super) fn bare(line: &str) -> &str {
    line.split(", !").next().unwrap_or(line)
}

/// The node that is attached to an instruction under this name, such as `!7` for `dbg`.
pub(crate) fn attached<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.rsplit_once(&format!(" !{name} "))?.1.split([',', ' ']).next()
}

/// The first symbol in a call or a definition.
pub(crate) fn callee(line: &str) -> Option<&str> {
    Some(line.split_once(" @")?.1.split_once('(')?.0.trim_matches('"'))
}

/// The name of the intrinsic that an instruction calls, without `llvm.` and the types that follow the next dot.
pub(crate) fn intrinsic(line: &str) -> Option<&str> {
    callee(line).filter(|_| opcode(line) == "call")?.strip_prefix("llvm.")?.split('.').next()
}

/// The PTX of an `asm!`.
pub(crate) fn assembly(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once(" asm ").filter(|_| opcode(line) == "call")?;
    rest.split('"').nth(1)
}

/// The type and the two operands of arithmetic or a comparison on plain numbers.
pub(super) fn binary(line: &str) -> Option<(&str, &str, &str)> {
    let (front, right) = bare(line).rsplit_once(", ")?;
    let mut words = front.rsplit(' ');
    let (left, kind) = (words.next()?, words.next()?);
    (!line.contains(['<', '('])).then_some((kind, left, right))
}

/// The condition of a two-way branch, and where it goes if that holds and if not.
pub(super) fn branch(line: &str) -> Option<(&str, [&str; 2])> {
    let (condition, targets) = bare(line).strip_prefix("br i1 ")?.split_once(", label ")?;
    Some((condition, targets.split_once(", label ")?.into()))
}

/// The blocks that an instruction may go to.
pub(super) fn labels(line: &str) -> impl Iterator<Item = &str> {
    line.split("label ").skip(1).filter_map(|rest| names(rest).next())
}

/// A `phi` up to its first bracket, and its value for each block that may come before.
pub(super) fn phi(line: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    let (front, rest) = bare(line).split_once(" [ ").filter(|_| opcode(line) == "phi")?;
    let pairs = rest.strip_suffix(" ]")?.split(" ], [ ");
    Some((front, pairs.filter_map(|pair| pair.rsplit_once(", ")).collect()))
}

/// The inverse of [`phi`].
pub(super) fn phi_of(front: &str, pairs: &[(impl fmt::Display, impl fmt::Display)]) -> String {
    let pairs: Vec<_> = pairs.iter().map(|(value, from)| format!("[ {value}, {from} ]")).collect();
    format!("{front} {}", pairs.join(", "))
}

/// The values and blocks that `text` names.
pub(crate) fn names(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|(piece, is_name)| is_name.then_some(piece))
}

/// Those that an instruction uses.
pub(super) fn operands(line: &str) -> impl Iterator<Item = &str> {
    names(result(line).1)
}

/// `text`, with each name that `new` has replaced.
pub(super) fn renamed(text: &str, new: &HashMap<String, String>) -> String {
    let replace =
        |(piece, is_name)| new.get(piece).filter(|_| is_name).map_or(piece, String::as_str);
    pieces(text).map(replace).collect()
}

/// All of `text`, in pieces that are a name or not. Nothing in quotes is one.
fn pieces(mut text: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let rest = &text[first.len_utf8()..];
        let len = match first {
            '%' if rest.starts_with('"') => rest[1..].find('"').map(|at| at + 2),
            '%' => rest.find(|c: char| !c.is_ascii_alphanumeric() && !"._-$".contains(c)),
            '"' => rest.find('"').map(|at| at + 1),
            _ => rest.find(['%', '"']),
        };
        let piece;
        (piece, text) = text.split_at(first.len_utf8() + len.unwrap_or(rest.len()));
        Some((piece, first == '%'))
    })
}

/// The name and the text of the metadata node on this line.
pub(crate) fn node(line: &str) -> Option<(&str, &str)> {
    line.starts_with('!').then(|| line.split_once(" = "))?
}

/// A module's metadata nodes, by name.
pub(super) fn metadata(ir: &str) -> HashMap<&str, &str> {
    ir.lines().filter_map(node).collect()
}
