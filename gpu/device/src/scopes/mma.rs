//! The tensor cores: [`Warp::mma`] gives `a · b + c`, for an [`A`] of 16 × 16 halves, a [`B`] of 16 × 8 halves, and a
//! [`C`] of 16 × 8 floats.
//!
//! Each matrix is spread over the registers of a warp, and a lane's part is a *fragment*. `from_fn` and
//! [`C::for_each`] go by row and column, so a kernel need not know which lane has what. The fields are in the order
//! of PTX's `mma.m16n8k16`.

use super::warp::Warp;
use crate::instr::{self, Among, Site, each_below};
use bytemuck::{Pod, must_cast};
use half::{bf16, f16};

mod sealed {
    pub trait Half {
        fn multiply_fragments(a: [u32; 4], b: [u32; 2], c: [f32; 4]) -> [f32; 4];
    }
}

/// `f16`, or from sm_80, `bf16`.
pub trait Half: sealed::Half + Pod {}

impl Half for f16 {}
impl Half for bf16 {}

impl sealed::Half for f16 {
    #[cfg_attr(gpu, inline(always))]
    fn multiply_fragments(a: [u32; 4], b: [u32; 2], c: [f32; 4]) -> [f32; 4] {
        instr::mma_f16(a, b, c)
    }
}

impl sealed::Half for bf16 {
    #[cfg_attr(gpu, inline(always))]
    fn multiply_fragments(a: [u32; 4], b: [u32; 2], c: [f32; 4]) -> [f32; 4] {
        instr::needs!(sm_80, "a matrix product of `bf16`");
        instr::mma_bf16(a, b, c)
    }
}

/// A lane's fragment of the left factor, of 16 rows and 16 columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct A<T>(pub [[T; 2]; 4]);

/// A lane's fragment of the right factor, of 16 rows and 8 columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct B<T>(pub [[T; 2]; 2]);

/// A lane's fragment of the sums, of 16 rows and 8 columns. The default is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct C(pub [f32; 4]);

/// The first line (a row, or a column of [`B`]) that the caller has elements of, and its first pair along it.
#[cfg_attr(gpu, inline(always))]
fn corner(warp: Warp) -> (usize, usize) {
    (warp.lane() as usize / 4, warp.lane() as usize % 4)
}

#[cfg_attr(gpu, inlined)]
impl<T: Half> A<T> {
    /// The caller's part of the matrix of `element(row, column)`. Any thread calls it alone.
    pub fn from_fn(warp: Warp, mut element: impl FnMut(usize, usize) -> T) -> Self {
        Self::from_pairs(warp, |row, pair| [element(row, 2 * pair), element(row, 2 * pair + 1)])
    }

    /// The same, where `two(row, pair)` gives the columns `2 · pair` and `2 · pair + 1`, as one load can.
    pub fn from_pairs(warp: Warp, mut two: impl FnMut(usize, usize) -> [T; 2]) -> Self {
        let (row, pair) = corner(warp);
        Self([two(row, pair), two(row + 8, pair), two(row, pair + 4), two(row + 8, pair + 4)])
    }
}

#[cfg_attr(gpu, inlined)]
impl<T: Half> B<T> {
    /// The caller's part of the matrix of `element(row, column)`. Any thread calls it alone.
    pub fn from_fn(warp: Warp, mut element: impl FnMut(usize, usize) -> T) -> Self {
        Self::from_pairs(warp, |pair, column| {
            [element(2 * pair, column), element(2 * pair + 1, column)]
        })
    }

    /// The same, where `two(pair, column)` gives the rows `2 · pair` and `2 · pair + 1`, as one load can if the
    /// matrix is stored by columns.
    pub fn from_pairs(warp: Warp, mut two: impl FnMut(usize, usize) -> [T; 2]) -> Self {
        let (column, pair) = corner(warp);
        Self([two(pair, column), two(pair + 4, column)])
    }
}

#[cfg_attr(gpu, inlined)]
impl C {
    /// The row and the column of each of the caller's elements. Any thread calls it alone.
    pub fn positions(warp: Warp) -> [(usize, usize); 4] {
        let (row, pair) = corner(warp);
        [(row, 2 * pair), (row, 2 * pair + 1), (row + 8, 2 * pair), (row + 8, 2 * pair + 1)]
    }

    /// The caller's part of the matrix of `element(row, column)`. Any thread calls it alone.
    pub fn from_fn(warp: Warp, mut element: impl FnMut(usize, usize) -> f32) -> Self {
        let (at, mut values) = (Self::positions(warp), [0.0; 4]);
        each_below!(index in 4 => values[index] = element(at[index].0, at[index].1));
        Self(values)
    }

    /// Calls `visit(row, column, value)` for each of the caller's elements. Any thread calls it alone.
    pub fn for_each(self, warp: Warp, mut visit: impl FnMut(usize, usize, f32)) {
        let at = Self::positions(warp);
        each_below!(index in 4 => visit(at[index].0, at[index].1, self.0[index]));
    }
}

impl Warp {
    /// `a · b + c`, on the tensor cores. Every lane calls it, with its [fragments](crate::mma). Orders no memory.
    ///
    /// The products are exact. A card cuts the terms of a sum short where the simulator rounds, so their last bits
    /// differ. Each sum is within 2⁻¹⁹ of its terms' sizes together.
    ///
    /// # Panics
    /// In a partial warp.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn mma<T: Half>(self, a: A<T>, b: B<T>, c: C) -> C {
        let _at = instr::attribute(Site::here("warp.mma"));
        assert!(self.size() == 32, "a matrix product needs a whole warp of 32 lanes");
        instr::begin_collective::<T, ()>(Among::Warp, "mma", 0);
        C(T::multiply_fragments(must_cast(a.0), must_cast(b.0), c.0))
    }
}
