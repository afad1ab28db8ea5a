//! Where conjugate gradient keeps the vectors of a block's rows: in memory, or in registers.

use super::{Batch, Part, gather};
use gridsync_device::{Global, Grid, Input, Pod, Relaxed, Sum, math::fma};

/// The block's part of `Ax = b`.
pub(super) struct System {
    pub(super) a: Part,
    pub(super) diagonal: Input<f64>,
    pub(super) b: Input<f64>,
    /// With an element for each piece.
    pub(super) x: Global<f64>,
    /// Room for Ap.
    pub(super) q: Global<f64>,
}

impl System {
    /// An element of x, for [`Rows::start`].
    fn read_x(&self, row: usize) -> [f64; 1] {
        // SAFETY: `Pairs::publish` follows the writes of `Rows::advance`, and a barrier those of `Part::sum_pieces`.
        unsafe { gather(self.x, row) }
    }

    /// An addition in memory, which needs no register and no wait for the old value.
    fn move_x(&self, row: usize, step: f64) {
        // Relaxed: one thread adds to a row, and `Pairs::publish` orders that before any read.
        self.x.atomic(row).add(step, Relaxed);
    }
}

/// The steps of the method. Every thread of the grid calls each, with a wait between two.
pub(super) trait Rows {
    /// Begins from the `x` in memory: writes the next pairs, with p = 0.
    fn start(&mut self, grid: &mut Grid, pairs: &Pairs) -> Sums;
    /// Forms p and q = Ap. Gives the caller's part of p·q.
    fn multiply(&mut self, grid: &mut Grid, pairs: &Pairs, beta: f64) -> f64;
    /// Moves x and the residual by `alpha`, and writes the next pairs.
    fn advance(&mut self, pairs: &Pairs, alpha: f64, beta: f64) -> Sums;
}

/// Any number of rows. The residual is kept only as z, and is r = d·z.
pub(super) struct Streamed(System);

impl Streamed {
    pub(super) fn new(system: System) -> Self {
        Self(system)
    }
}

impl Rows for Streamed {
    fn start(&mut self, grid: &mut Grid, pairs: &Pairs) -> Sums {
        let (System { a, diagonal, b, x, .. }, mut sums) = (&self.0, Sums::default());
        a.sum_pieces(grid, |i| self.0.read_x(i), |[x]| x, |i, sum| x.set(i, sum));
        a.multiply(
            |i| self.0.read_x(i),
            |[x]| x,
            |i, _, product| {
                let r = b.get(i) - product;
                pairs.write_next(i, [r / diagonal.get(i), 0.0], r, &mut sums);
            },
        );
        sums
    }

    fn multiply(&mut self, grid: &mut Grid, pairs: &Pairs, beta: f64) -> f64 {
        let (System { a, q, .. }, mut mine) = (&self.0, 0.0);
        let (load, operand) = (|i| pairs.read(i), |pair| direction(pair, beta));
        a.sum_pieces(grid, load, operand, |i, sum| pairs.write_piece(i, sum));
        a.multiply(load, operand, |i, p, product| {
            q.set(i, product);
            mine = fma(p, product, mine);
        });
        mine
    }

    fn advance(&mut self, pairs: &Pairs, alpha: f64, beta: f64) -> Sums {
        let (System { a, diagonal, q, .. }, mut sums) = (&self.0, Sums::default());
        // In 32 bits, unlike `in_batches`, as this kernel has no register to spare.
        let (mut first, step) = (a.rows.start + a.block.thread_rank(), a.block.threads());
        while first < a.rows.end {
            let row =
                |turn: usize| Some(first + turn as u32 * step).filter(|&row| row < a.rows.end);
            let mut loaded = [[0.0; 4]; 4];
            for turn in 0..4 {
                // A short batch repeats a load. With a branch, LLVM would leave only one in flight.
                let i = row(turn).unwrap_or(first) as usize;
                let [z, p] = pairs.read(i);
                loaded[turn] = [z, p, q.get(i), diagonal.get(i)];
            }
            for turn in 0..4 {
                if let (Some(i), [z, p, q, d]) = (row(turn), loaded[turn]) {
                    let (z, p) = (fma(-alpha, q / d, z), direction([z, p], beta));
                    self.0.move_x(i as usize, alpha * p);
                    pairs.write_next(i as usize, [z, p], d * z, &mut sums);
                }
            }
            first += 4 * step;
        }
        sums
    }
}

/// No pieces, and at most one band for each warp, of one batch. An iteration reads nothing from memory but pairs.
pub(super) struct Held {
    system: System,
    entries: Batch,
    /// How many lanes share the caller's row.
    lanes: u32,
    /// The row, in the lane that speaks for it.
    row: Option<u32>,
    /// One over its diagonal.
    reciprocal: f64,
    r: f64,
    p: f64,
    q: f64,
}

impl Held {
    pub(super) fn new(system: System) -> Self {
        let (a, warp) = (&system.a, system.a.block.warp());
        let (mut entries, mut lanes, mut row, mut reciprocal) = (Batch::EMPTY, 1, None, 0.0);
        if (warp.rank() as usize) < a.own_bands.len() {
            let band = a.all.band(a.own_bands.start + warp.rank());
            let (number, speaks) = band.row_of(warp.lane());
            (entries, lanes) =
                (a.all.batch(warp.lane(), band.line, band.lines), 1 << band.lanes_log2);
            (row, reciprocal) = (speaks.then_some(number), 1.0 / system.diagonal.get(number));
        }
        Self { system, entries, lanes, row, reciprocal, r: 0.0, p: 0.0, q: 0.0 }
    }

    /// As [`Part::multiply`], for the caller's row.
    fn product<L: Pod>(&self, load: impl Fn(usize) -> L, operand: impl Fn(L) -> f64) -> f64 {
        let warp = self.system.a.block.warp();
        let sum = self.entries.add_products(warp, 0.0, load, operand);
        warp.groups_of(self.lanes).in_step().all_reduce(sum, Sum)
    }

    fn pair(&self) -> [f64; 2] {
        [self.r * self.reciprocal, self.p]
    }
}

impl Rows for Held {
    fn start(&mut self, _: &mut Grid, pairs: &Pairs) -> Sums {
        let (product, mut sums) =
            (self.product(|i| self.system.read_x(i), |[x]| x), Sums::default());
        if let Some(row) = self.row {
            (self.r, self.p) = (self.system.b.get(row) - product, 0.0);
            pairs.write_next(row as usize, self.pair(), self.r, &mut sums);
        }
        sums
    }

    fn multiply(&mut self, _: &mut Grid, pairs: &Pairs, beta: f64) -> f64 {
        self.q = self.product(|i| pairs.read(i), |pair| direction(pair, beta));
        self.p = direction(self.pair(), beta);
        if self.row.is_some() { self.p * self.q } else { 0.0 }
    }

    fn advance(&mut self, pairs: &Pairs, alpha: f64, _: f64) -> Sums {
        let mut sums = Sums::default();
        if let Some(row) = self.row {
            self.r = fma(-alpha, self.q, self.r);
            pairs.write_next(row as usize, self.pair(), self.r, &mut sums);
            self.system.move_x(row as usize, alpha * self.p);
        }
        sums
    }
}

/// The new p, from a row's pair.
fn direction([z, p]: [f64; 2], beta: f64) -> f64 {
    fma(beta, p, z)
}

/// One thread's part of r·z and r·r.
pub(super) type Sums = [f64; 2];

/// Two sets of each row's z and last p. All read the current set, and a row's one thread writes the
/// next.
pub(super) struct Pairs {
    current: Global<f64>,
    next: Global<f64>,
}

impl Pairs {
    /// They take four elements of `work` for each of `n` rows and pieces. It starts on a multiple of 16 bytes.
    pub(super) fn new(work: Global<f64>, n: usize) -> Self {
        Self { current: work.part(0, 2 * n), next: work.part(2 * n, 2 * n) }
    }

    fn read(&self, row: usize) -> [f64; 2] {
        // SAFETY: between two calls of `publish`, which orders memory, only `write_piece` writes this set.
        unsafe { gather(self.current, row) }
    }

    /// For [`Part::sum_pieces`]. With p = 0, the pair's direction is the sum.
    fn write_piece(&self, row: usize, sum: f64) {
        // SAFETY: it is read only after that step's barrier, and before the next `publish`.
        unsafe { self.current.write_plain(2 * row, [sum, 0.0]) };
    }

    /// Also adds the row, whose residual is `r`, to the sums.
    fn write_next(&self, row: usize, pair: [f64; 2], r: f64, sums: &mut Sums) {
        // SAFETY: between two calls of `publish`, nobody reads this set, and a row is written once.
        unsafe { self.next.write_plain(2 * row, pair) };
        *sums = [fma(r, pair[0], sums[0]), fma(r, r, sums[1])];
    }

    /// Makes the next set the current one, and adds up the sums. Every thread calls it.
    #[track_caller]
    pub(super) fn publish(&mut self, grid: &mut Grid, sums: Sums) -> Sums {
        (self.current, self.next) = (self.next, self.current);
        grid.all_reduce_and_sync(sums, Sum)
    }
}
