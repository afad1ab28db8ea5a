//! What a card's compiler is told about the shape of a launch.
//!
//! PTX serves blocks of any shape, so it asks at each shuffle whether the warp is partial, and computes each rank from
//! three axes. The driver compiles it only when a launch is planned. By then the shape is known, and takes the place of
//! the registers that hold it.

use crate::{
    Dim,
    plan::{Blocks, Request},
};
use gridsync_device::abi::{LAYOUT, LAYOUT_MARK, Method};

/// What holds for every launch of one compiled form of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    block: Block,
    /// Whether the grid extends along x alone.
    grid_is_row: bool,
    /// If so, its blocks and the [layout](Method::layout) of its method may be known too.
    grid: Option<(u32, [u32; LAYOUT])>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Block {
    Exactly([u32; 3]),
    /// Along x alone, and a multiple of 32.
    WholeWarps,
    #[default]
    Any,
}

impl Shape {
    /// For a kernel that says how many threads it is `meant_for`, or does not. Other rows of whole warps share one form,
    /// as programs often choose their length by the input, and each form takes the driver up to a second.
    pub fn of(threads: Dim, blocks: Dim, meant_for: Option<u32>) -> Self {
        let block = match threads.0 {
            _ if threads.count() % 32 != 0 => return Self::default(),
            [x, 1, 1] if Some(x) != meant_for => Block::WholeWarps,
            extents => Block::Exactly(extents),
        };
        Self { block, grid_is_row: blocks.0[1..] == [1, 1], grid: None }
    }

    pub(crate) fn requested(request: &Request, meant_for: Option<u32>) -> Self {
        let blocks = if let Blocks::Exactly(blocks) = request.blocks { blocks } else { 1.into() };
        Self::of(request.threads, blocks, meant_for)
    }

    /// For launches of one grid and `method` alone, if the grid is a row.
    pub fn exactly(threads: Dim, blocks: Dim, mut method: Method) -> Option<Self> {
        let layout = method.layout().map(|field| *field);
        let (block, grid) = (Block::Exactly(threads.0), Some((blocks.0[0], layout)));
        (blocks.0[1..] == [1, 1]).then_some(Self { block, grid_is_row: true, grid })
    }

    /// Whether it is such a one.
    pub fn is_exact(self) -> bool {
        self.grid.is_some()
    }

    /// In place of this line, if it takes a known field of the method.
    fn of_method(self, line: &str) -> Option<String> {
        let (code, index) = line.split_once(LAYOUT_MARK)?;
        let value = *self.grid?.1.get(index.trim().parse::<usize>().ok()?)?;
        Some(format!("{}, {value};\n", code.split_once(',')?.0))
    }

    /// `text`, with what is known of each register in the place where it is read.
    pub fn written_into(self, text: &str) -> String {
        let extent = |register: &str, axis: usize| match (register, self.block) {
            ("%ntid" | "%tid", Block::Exactly(extents)) => Some(extents[axis]),
            ("%ntid" | "%tid", Block::WholeWarps) if axis > 0 => Some(1),
            ("%nctaid" | "%ctaid", _) if self.grid_is_row && axis > 0 => Some(1),
            ("%nctaid", _) => Some(self.grid?.0),
            _ => None,
        };
        let known = |line: &str| {
            let (to, from) =
                line.trim().strip_prefix("mov.u32 ")?.strip_suffix(';')?.split_once(", ")?;
            let (register, axis) = from.split_once('.')?;
            let axis = ["x", "y", "z"].into_iter().position(|name| name == axis)?;
            match (register, extent(register, axis)) {
                ("%ntid" | "%nctaid", Some(extent)) => Some(format!("mov.u32 {to}, {extent};\n")),
                (_, Some(1)) => Some(format!("mov.u32 {to}, 0;\n")),
                ("%ntid", None) if self.block == Block::WholeWarps => {
                    Some(format!("{line}and.b32 {to}, {to}, -32;\n"))
                }
                _ => None,
            }
        };
        text.split_inclusive('\n')
            .map(|line| {
                known(line)
                    .or_else(|| self.of_method(line))
                    .map_or(line.into(), std::borrow::Cow::from)
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_shape_settles_is_replaced() {
        let read = |threads: [u32; 3], blocks: [u32; 3], register: &str| {
            let shape = Shape::of(Dim(threads), Dim(blocks), Some(256));
            let text = shape.written_into(&format!("\tmov.u32 %r1, %{register};\n"));
            text.split_whitespace().skip(2).collect::<Vec<_>>().join(" ")
        };
        for (threads, blocks, register, value) in [
            ([256, 1, 1], [9, 1, 1], "ntid.x", "256;"),
            ([256, 1, 1], [9, 1, 1], "tid.x", "%tid.x;"),
            ([256, 1, 1], [9, 1, 1], "tid.z", "0;"),
            ([256, 1, 1], [9, 1, 1], "nctaid.x", "%nctaid.x;"),
            ([256, 1, 1], [9, 1, 1], "nctaid.y", "1;"),
            ([256, 1, 1], [9, 2, 1], "ctaid.y", "%ctaid.y;"),
            ([64, 1, 1], [9, 1, 1], "ntid.x", "%ntid.x; and.b32 %r1, %r1, -32;"),
            ([16, 4, 1], [9, 1, 1], "ntid.y", "4;"),
            ([16, 4, 1], [9, 1, 1], "tid.y", "%tid.y;"),
            ([33, 1, 1], [9, 1, 1], "ntid.x", "%ntid.x;"),
        ] {
            assert_eq!(read(threads, blocks, register), value, "{threads:?} {blocks:?} {register}");
        }
    }

    #[test]
    fn an_exact_grid_settles_its_blocks_and_layout() {
        let method = Method::for_shape(9, 256);
        let exact = Shape::exactly(256.into(), 9.into(), method).unwrap();
        assert_eq!(exact.written_into("mov.u32 %r1, %nctaid.x;\n"), "mov.u32 %r1, 9;\n");
        let line = format!("mov.b32 %r1, %r2; {LAYOUT_MARK} 7\n");
        assert_eq!(exact.written_into(&line), format!("mov.b32 %r1, {};\n", method.reciprocal));
        assert_eq!(Shape::of(256.into(), 9.into(), None).written_into(&line), line);
    }
}
