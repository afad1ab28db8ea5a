//! A *tile* is up to 2,048 weights in the registers of a warp, which the tensor cores multiply by a vector.
//!
//! | tile | rows × columns | takes | gives |
//! |---|---|---|---|
//! | *wide* | 32 × 64 | a long vector | a short one |
//! | *tall* | 64 × 32 | a short vector | a long one |
//! | *square* | 32 × 32 | a short vector | a short one |
//!
//! Each lane has a [`Pair`] of neighbouring elements. Lane `n` has pair `n` of a *long* vector, and pair `n / 2` of a *short* one.
//!
//! The tensor cores take `bf16`, and eight vectors at once. So a vector is *staged* in shared memory as two, one of its
//! first 8 bits and one of the next 8. They take turns among the eight, and their products are added.

use bytemuck::must_cast;
use core::array::from_fn;
use gridsync_device::{
    Numeric, SharedSpace, Slice, Warp, bf16,
    mma::{A, B, C},
    unrolled,
};

/// Eight `bf16`, two to a word.
pub type Unit = [u32; 4];
/// A lane's part of a tile.
pub type Tile = [Unit; 8];
/// The units in a tile. In memory, each of a lane's lies beside the same of the other lanes.
pub const TILE: usize = 32 * 8;
/// Two neighbouring elements of a vector.
pub(crate) type Pair = [f32; 2];

const ONES: Unit = [0x3f80_3f80; 4];

/// The words in a row of a wide tile,
pub const WIDE: usize = 32;
/// and of a tall one.
pub const TALL: usize = 16;

/// The row of the tile that is a lane's own row `row`. Four lanes share some neighbouring rows.
pub fn row_of<const WORDS: usize>(lane: usize, row: usize) -> usize {
    lane / 4 * (128 / WORDS) + row
}

/// The word of a row that is a lane's own word `word`. The four take units in turn.
pub fn word_of(lane: usize, word: usize) -> usize {
    word / 4 * 16 + lane % 4 * 4 + word % 4
}

/// A lane's part of a tile, from `own(row, word)`, in the order of the tensor cores' fragments.
pub fn arrange<const WORDS: usize>(own: impl Fn(usize, usize) -> u32) -> Tile {
    let steps = WORDS / 8;
    from_fn(|unit| from_fn(|i| own(unit / steps * 2 + i % 2, unit % steps * 2 + i / 2)))
}

pub(crate) fn widen(word: u32) -> Pair {
    [f32::from_bits(word << 16), f32::from_bits(word & 0xffff_0000)]
}

pub(crate) fn narrow(pair: Pair) -> u32 {
    must_cast(pair.map(bf16::narrow))
}

/// The first 8 bits of a number and the next 8, each as the high half of a word.
fn split(value: f32) -> [u32; 2] {
    let first = value.to_bits() & 0xffff_0000;
    [first, (value - f32::from_bits(first)).to_bits()]
}

/// The high halves of two words.
pub(crate) fn pack(low: u32, high: u32) -> u32 {
    low >> 16 | high & 0xffff_0000
}

/// The sum of every lane's value, to 16 bits. Every lane calls it. Two products with ones are sooner than five shuffles.
pub(crate) fn lanes_sum(warp: Warp, value: f32) -> f32 {
    let of_four_lanes = |value| {
        let [first, next] = split(value);
        warp.mma(A(must_cast(ONES)), B::<bf16>(must_cast([pack(first, next), 0])), C::default()).0
    };
    let [a, b, ..] = of_four_lanes(value);
    of_four_lanes(a + b)[0]
}

/// A vector in shared memory. Each 32 of its elements are 16 words of their first bits, and then 16 of the next.
#[derive(Clone, Copy)]
pub(crate) struct Staged {
    pub(crate) warp: Warp,
    pub(crate) words: Slice<u32, SharedSpace>,
}

impl Staged {
    /// Writes a long vector. Every lane calls it.
    pub(crate) fn set_long(self, pair: Pair) {
        let (lane, [low, high]) = (self.warp.lane(), pair.map(split));
        let words = self.words.part(lane / 16 * 32 + lane % 16, 17);
        words.set(0, pack(low[0], high[0]));
        words.set(16, pack(low[1], high[1]));
    }

    /// Writes a short vector. Every lane calls it.
    pub(crate) fn set_short(self, pair: Pair) {
        let (lane, [low, high]) = (self.warp.lane(), pair.map(split));
        let word = choose(lane % 2, [pack(low[0], high[0]), pack(low[1], high[1])]);
        self.words.set(lane % 2 * 16 + lane / 2, word);
    }

    /// Reads a short vector.
    pub(crate) fn short(self) -> Operand {
        self.half(0)
    }

    /// Reads a long vector.
    pub(crate) fn long(self) -> [Operand; 2] {
        [self.half(0), self.half(1)]
    }

    fn half(self, half: u32) -> Operand {
        Operand {
            warp: self.warp,
            words: self.words.whole_run_or(8 * half + self.warp.lane() % 8, [0; 4]),
        }
    }
}

/// Products with wide tiles, as the tensor cores leave them: for the first and the last 16 rows, those of each half.
#[derive(Clone, Copy, Default)]
pub(crate) struct WideSums([C; 4]);

impl WideSums {
    /// These, and the product of a long vector with a wide tile. Every lane calls it.
    pub(crate) fn plus(self, vector: [Operand; 2], tile: &Tile) -> Self {
        Self(from_fn(|quarter| vector[quarter % 2].times(tile, quarter, self.0[quarter])))
    }

    /// The caller's pair of the short vector.
    pub(crate) fn pair(self, warp: Warp) -> Pair {
        let [a, b, c, d] = self.0.map(rows);
        from_fn(|i| choose(warp.lane() / 2 % 2, [a[i] + b[i], c[i] + d[i]]))
    }
}

/// A lane's part of 32 staged elements.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    warp: Warp,
    words: Unit,
}

impl Operand {
    /// Adds the product with a quarter of a tile, which is 16 rows of 32 columns, to `sums`.
    fn times(self, tile: &Tile, quarter: usize, sums: C) -> C {
        let [low, high]: [[[bf16; 2]; 2]; 2] = must_cast(self.words);
        let sums = self.warp.mma(A(must_cast(tile[2 * quarter])), B(low), sums);
        self.warp.mma(A(must_cast(tile[2 * quarter + 1])), B(high), sums)
    }

    /// The product with a tall tile. Every lane calls it.
    ///
    /// Each of four neighbouring lanes keeps one quarter's result. If registers are `short`, two quarters share their sums,
    /// which takes longer: each is multiplied by zeros where the other's lanes look.
    pub(crate) fn times_tall(self, tile: &Tile, short: bool) -> Pair {
        let (lane, mut sums, apart) =
            (self.warp.lane() as usize, [C::default(); 4], if short { 2 } else { 4 });
        unrolled::<4>(|quarter| {
            let words = if lane / 8 / apart == quarter / apart { self.words } else { [0; 4] };
            sums[quarter % apart] =
                Self { words, ..self }.times(tile, quarter, sums[quarter % apart]);
        });
        let pairs = sums.map(rows);
        let pick = |i: usize, first: usize| {
            choose(lane as u32 % 2, [pairs[first % apart][i], pairs[first % apart + 1][i]])
        };
        from_fn(|i| choose(lane as u32 / 2 % 2, [pick(i, 0), pick(i, 2)]))
    }

    /// The product with a square tile, which has the first half of a tall one's units. Every lane calls it.
    pub(crate) fn times_square(self, tile: &Tile) -> Pair {
        let [first, last] = [0, 1].map(|quarter| rows(self.times(tile, quarter, C::default())));
        from_fn(|i| choose(self.warp.lane() / 2 % 2, [first[i], last[i]]))
    }

    /// The sum of the 32 elements. Every lane calls it.
    pub(crate) fn sum(self) -> f32 {
        rows(self.times(&[ONES; 8], 0, C::default()))[0]
    }
}

/// The caller's two rows, each with the products of the vector's first and next bits together.
fn rows(C([a, b, c, d]): C) -> Pair {
    [a + b, c + d]
}

/// `values[bit]`. An index would put them in local memory.
pub(crate) fn choose<T: Copy>(bit: u32, [zero, one]: [T; 2]) -> T {
    if bit == 0 { zero } else { one }
}
