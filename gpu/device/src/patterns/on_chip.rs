//! An array that stays on chip between stages.

use crate::{
    instr::{
        self, Attribution, Constant, LastUse, Order, Passing, Plain, Selects, ShareUse,
        SharedSpace, Site, each_below, position,
    },
    memory::{Extent, Indices, Input, Output, Slice},
    ops::Operator,
};
use bytemuck::Pod;

/// The turns that are loaded before anything else is worked out.
const FIRST: usize = 4;

/// One thread's share of an array that several stages work on, kept as near as there is room for.
///
/// The array is dealt to the threads as its [`Output`] is: in runs of `RUN` elements, one run a *turn*. A
/// thread keeps its first `HELD` turns (at most 16) in registers, as many more as fit in shared memory, and any
/// others in global memory. So any length works, and what fits costs no memory traffic between stages. Choose
/// `RUN` to make 16 bytes; each held turn then takes four registers.
///
/// Every thread of the grid loads and stores its share, so this is not for a crew, a task or a group. No method waits for
/// another thread, and each sees only the caller's elements, in no promised order.
///
/// ```
/// use gridsync_device::{Grid, Input, Max, OnChip, Output, kernel};
///
/// /// Repeats: find the maximum, divide by it, update.
/// #[kernel(threads = 512)]
/// pub unsafe fn rescale(grid: &mut Grid, x: Input<f32>, y: Output<f32, 4>, rounds: u32) {
///     let mut a = OnChip::<f32, 4, 8>::load(x, y, None);
///     for _ in 0..rounds {
///         let largest = grid.all_reduce(a.reduce(f32::MIN, Max), Max);
///         a.map(|value| value / largest * 0.75 + 0.5);
///     }
///     a.store();
/// }
/// ```
#[derive(Debug)]
#[must_use = "the output gets the values only from `store` or `map_and_store`"]
pub struct OnChip<T, const RUN: usize, const HELD: usize> {
    held: [[T; RUN]; HELD],
    /// The array's last run, if that is partial and the caller's, and how many elements it has.
    tail: ([T; RUN], u32),
    x: Extent<T>,
    y: Extent<T>,
    room: Slice<[T; RUN], SharedSpace>,
    /// The caller's whole runs. Those from `HELD` up to `near` are in shared memory.
    turns: u32,
    near: u32,
    /// Whether there is a `tail`, or a turn past `HELD`. One test then passes both, as each branch delays a short round.
    has_more: bool,
    /// Whether the turns from `near` on are in `y` by now, and not in `x`.
    moved: bool,
    /// The way of the next pass over those. Each starts with what the last left in the L2 cache.
    backwards: bool,
    /// Whether `held` is all there is, with any partial run and padding in it, and `turns` is zero. The compiler
    /// knows.
    padded: bool,
}

/// The number of the caller's run of this turn.
#[cfg_attr(gpu, inline(always))]
fn run_at(turn: u32) -> usize {
    // Opaque, so that a kernel does not keep the addresses of its first pass for its second.
    turn as usize * position::grid_threads() as usize
        + instr::opaque(position::grid_thread()) as usize
}

#[cfg_attr(gpu, inline(always))]
fn mapped<T: Copy, const RUN: usize>(
    mut run: [T; RUN],
    change: &mut impl FnMut(T) -> T,
) -> [T; RUN] {
    each_below!(index in RUN => run[index] = change(run[index]));
    run
}

#[cfg_attr(gpu, inline(always))]
fn folded<T: Copy, A, const RUN: usize>(
    mut so_far: A,
    run: [T; RUN],
    fold: &mut impl FnMut(A, T) -> A,
) -> A {
    each_below!(index in RUN => so_far = fold(so_far, run[index]));
    so_far
}

/// Runs `$body` for each turn from `$first` that the caller has in registers.
macro_rules! each_held {
    ($this:ident, $turn:ident from $first:expr => $body:expr) => {
        'turns: {
            // With no branch between them, a few turns' work overlaps.
            if $this.padded || const { HELD <= FIRST } && $this.turns as usize >= HELD {
                each_below!($turn in HELD => if ($first..HELD).contains(&$turn) { $body });
                break 'turns;
            }
            each_below!($turn in HELD => if ($first..HELD).contains(&$turn) {
                if $turn as u32 >= $this.turns {
                    break 'turns;
                }
                $body
            });
        }
    };
}

/// Runs `$body` with `$run = $load($turn)` for each of `$turns`, with `$batch` loads in flight.
macro_rules! each_loaded {
    ($turn:ident, $run:ident in $turns:expr, $backwards:expr, $batch:literal, $load:expr => $body:expr) => {{
        let (turns, backwards): (core::ops::Range<u32>, bool) = ($turns, $backwards);
        let turn = |step: usize| if backwards { turns.end - 1 - step as u32 } else { turns.start + step as u32 };
        let (mut steps, mut done) = (Indices::new(0, 1, turns.len()), 0);
        while let Some((count, batch)) = steps.next_batch::<_, $batch>(|step| $load(turn(step))) {
            each_below!(step in $batch => if step < count {
                let ($turn, $run) = (turn(done + step), batch[step]);
                $body
            });
            done += count;
        }
    }};
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, const RUN: usize, const HELD: usize> OnChip<T, RUN, HELD> {
    /// Takes the caller's share of `x`. The result will go to `y`, which meanwhile holds what does not fit on
    /// chip. `room` is shared memory that the block's threads divide among them.
    ///
    /// # Panics
    /// If `x` and `y` differ in length.
    #[track_caller]
    pub fn load(
        x: Input<T>,
        y: Output<T, RUN>,
        room: Option<Slice<[T; RUN], SharedSpace>>,
    ) -> Self {
        Self::begin::<(), false>(x, y, room, (), |(), _| ()).0
    }

    /// As [`load`](Self::load), for an array that fits in registers. Copies of `padding` fill those that are
    /// left, and are mapped and folded like the array's elements, but not stored. So a pass has no branch, which
    /// suits a loop of short rounds. For a maximum, pad with one of the elements.
    ///
    /// # Panics
    /// Also if `x` has more than `HELD * RUN` elements for each thread of the grid.
    #[track_caller]
    pub fn load_padded(input: Input<T>, Output(y): Output<T, RUN>, padding: T) -> Self {
        let x = input.0;
        let _at = Self::enter(ShareUse::Reads, x, "OnChip::load_padded");
        let mut this = Self { padded: true, ..Self::empty(x, y, None) };
        let room = HELD * RUN * position::grid_threads() as usize;
        assert!(x.len <= room, "the array does not fit in the registers");
        let load = |turn| input.read_run(run_at(turn), padding);
        each_below!(turn in HELD => this.held[turn] = load(turn as u32));
        this
    }

    /// [`load`](Self::load) and [`fold`](Self::fold) in one pass.
    #[track_caller]
    pub fn load_and_fold<A>(
        x: Input<T>,
        y: Output<T, RUN>,
        room: Option<Slice<[T; RUN], SharedSpace>>,
        start: A,
        fold: impl FnMut(A, T) -> A,
    ) -> (Self, A) {
        Self::begin::<A, true>(x, y, room, start, fold)
    }

    /// Begins the public call `name`, which covers all of `buffer`.
    #[track_caller]
    fn enter(how: ShareUse, buffer: Extent<T>, name: &'static str) -> Attribution {
        instr::use_share(how, buffer.address, buffer.len.div_ceil(RUN), Site::here(name));
        instr::attribute(Site::here(name))
    }

    #[track_caller]
    fn empty(x: Extent<T>, y: Extent<T>, room: Option<Slice<[T; RUN], SharedSpace>>) -> Self {
        const {
            assert!(
                matches!(RUN, 1..=16) && HELD <= 16,
                "`RUN` is from 1 to 16, and `HELD` at most 16"
            )
        };
        assert!(x.len == y.len, "the input and the output differ in length");
        let zeros = [T::zeroed(); RUN];
        Self {
            held: [zeros; HELD],
            tail: (zeros, 0),
            x,
            y,
            room: room.unwrap_or(Slice::at(0, 0)),
            turns: 0,
            near: HELD as u32,
            has_more: false,
            moved: false,
            backwards: true,
            padded: false,
        }
    }

    #[track_caller]
    fn begin<A, const FOLDS: bool>(
        input: Input<T>,
        Output(y): Output<T, RUN>,
        room: Option<Slice<[T; RUN], SharedSpace>>,
        mut so_far: A,
        mut fold: impl FnMut(A, T) -> A,
    ) -> (Self, A) {
        let x = input.0;
        let _at = Self::enter(ShareUse::Reads, x, "OnChip::load");
        let (mut this, whole) = (Self::empty(x, y, room), x.len / RUN);
        this.hold(Site::here("OnChip::load"));
        let (near, room) = (this.near, this.room);
        // SAFETY: each turn that it is given is a whole run, and nobody writes an input.
        let once = |turn| unsafe { x.read_known::<LastUse, RUN>(run_at(turn)) };

        // The first loads go out at once, so that the divisions below take place meanwhile.
        each_below!(turn in HELD => if turn < FIRST && run_at(turn as u32) < whole {
            (this.held[turn], this.turns) = (once(turn as u32), turn as u32 + 1);
        });
        if run_at(FIRST.min(HELD) as u32) < whole {
            let turns = (whole - run_at(0)).div_ceil(position::grid_threads().max(1) as usize);
            assert!(turns <= u32::MAX as usize, "too few threads for a buffer this long");
            this.turns = turns as u32;
            this.near =
                this.turns.clamp(near, near + room.len() as u32 / position::threads().max(1));
            // Most registers fill last and empty first, which leaves them free for streaming.
            each_loaded!(turn, run in this.stashed(), false, 8, once => {
                this.stash(turn, run);
                so_far = folded(so_far, run, &mut fold);
            });
            if FOLDS {
                // SAFETY: as above.
                let load = |turn| unsafe { x.read_known::<Constant, RUN>(run_at(turn)) };
                each_loaded!(_turn, run in this.far(), false, 8, load => so_far = folded(so_far, run, &mut fold));
            }
            each_held!(this, turn from FIRST => this.held[turn] = once(turn as u32));
        }
        if x.len % RUN != 0 && run_at(this.turns) == whole {
            instr::rarely();
            // SAFETY: nobody writes an input.
            this.tail = (unsafe { input.read_part(whole, T::zeroed()) }, (x.len % RUN) as u32);
        }
        this.has_more = instr::opaque(this.tail.1 | this.turns.saturating_sub(HELD as u32)) != 0;
        let so_far = this.fold_tail(this.fold_registers(so_far, &mut fold), &mut fold);
        (this, so_far)
    }

    /// Folds the caller's elements.
    #[track_caller]
    pub fn fold<A>(&mut self, start: A, mut fold: impl FnMut(A, T) -> A) -> A {
        let _at = instr::attribute(Site::here("OnChip::fold"));
        self.hold(Site::here("OnChip::fold"));
        let mut so_far = self.fold_registers(start, &mut fold);
        if !self.has_more {
            return so_far;
        }
        so_far = self.fold_tail(so_far, &mut fold);
        if self.turns as usize > HELD {
            for turn in self.stashed() {
                so_far = folded(so_far, self.stashed_at(turn), &mut fold);
            }
            let load = |turn| self.read_far::<Plain>(turn);
            each_loaded!(_turn, run in self.far(), self.backwards, 4, load => so_far = folded(so_far, run, &mut fold));
            self.backwards = !self.backwards;
        }
        so_far
    }

    /// Combines `start` with the caller's elements. A thread that has none gets `start`.
    #[track_caller]
    pub fn reduce(&mut self, start: T, operator: impl Operator<T>) -> T {
        self.fold(start, |a, b| operator.combine(a, b))
    }

    /// Replaces each of the caller's elements with what `change` makes of it. The closure can add up its
    /// results as it goes, which saves a pass.
    #[track_caller]
    pub fn map(&mut self, mut change: impl FnMut(T) -> T) {
        let _at = instr::attribute(Site::here("OnChip::map"));
        self.hold(Site::here("OnChip::map"));
        each_held!(self, turn from 0 => self.held[turn] = mapped(self.held[turn], &mut change));
        if !self.has_more {
            return;
        }
        self.map_tail(&mut change);
        if self.turns as usize > HELD {
            for turn in self.stashed() {
                self.stash(turn, mapped(self.stashed_at(turn), &mut change));
            }
            let load = |turn| self.read_far::<Plain>(turn);
            each_loaded!(turn, run in self.far(), self.backwards, 4, load => self.write(turn, mapped(run, &mut change)));
            (self.moved, self.backwards) = (true, !self.backwards);
        }
    }

    /// Writes the caller's elements to the output.
    #[track_caller]
    pub fn store(mut self) {
        if self.moved {
            self.turns = self.near.min(self.turns);
        }
        self.map_and_store(|value| value);
    }

    /// [`map`](Self::map) and [`store`](Self::store) in one pass.
    #[track_caller]
    pub fn map_and_store(mut self, mut change: impl FnMut(T) -> T) {
        let _at = Self::enter(ShareUse::Writes, self.y, "OnChip::store");
        self.hold(Site::here("OnChip::store"));
        if self.padded {
            each_below!(turn in HELD => {
                let run = mapped(self.held[turn], &mut change);
                // SAFETY: the caller owns the run.
                unsafe { self.y.write_run::<Plain, RUN>(run_at(turn as u32), run) };
            });
            return;
        }
        each_held!(self, turn from 0 => self.write(turn as u32, mapped(self.held[turn], &mut change)));
        if self.turns as usize > HELD {
            let load = |turn| {
                if self.moved {
                    self.read_far::<Plain>(turn)
                } else {
                    self.read_far::<LastUse>(turn)
                }
            };
            each_loaded!(turn, run in self.far(), self.backwards, 8, load => self.write(turn, mapped(run, &mut change)));
            for turn in self.stashed() {
                self.write(turn, mapped(self.stashed_at(turn), &mut change));
            }
        }
        if self.tail.1 != 0 {
            self.map_tail(&mut change);
            // SAFETY: the caller owns the run.
            unsafe { self.y.write_part::<Plain, RUN>(self.y.len / RUN, self.tail.0) };
        }
    }

    /// Tells the simulator that the call at `site` counts on the room and the output, as it would in a long array.
    fn hold(&self, site: Site) {
        if !self.padded {
            let room = self.room.0;
            instr::pass(site, || Passing::Holds {
                output: self.y.address,
                room: room.address..room.address_of(room.len),
            });
        }
    }

    fn fold_registers<A>(&self, mut so_far: A, fold: &mut impl FnMut(A, T) -> A) -> A {
        each_held!(self, turn from 0 => so_far = folded(so_far, self.held[turn], fold));
        so_far
    }

    fn fold_tail<A>(&self, mut so_far: A, fold: &mut impl FnMut(A, T) -> A) -> A {
        if let (tail, len @ 1..) = self.tail {
            instr::rarely();
            each_below!(index in RUN - 1 => if index < len as usize { so_far = fold(so_far, tail[index]) });
        }
        so_far
    }

    fn map_tail(&mut self, change: &mut impl FnMut(T) -> T) {
        if let (tail, len @ 1..) = &mut self.tail {
            instr::rarely();
            each_below!(index in RUN - 1 => if index < *len as usize { tail[index] = change(tail[index]) });
        }
    }

    fn stashed(&self) -> core::ops::Range<u32> {
        HELD as u32..if self.room.is_empty() { HELD as u32 } else { self.near }
    }

    fn far(&self) -> core::ops::Range<u32> {
        self.near..self.turns
    }

    fn place(turn: u32) -> usize {
        ((turn - HELD as u32) * position::threads() + position::thread()) as usize
    }

    #[track_caller]
    fn stash(&self, turn: u32, run: [T; RUN]) {
        self.room.set(Self::place(turn), run);
    }

    #[track_caller]
    fn stashed_at(&self, turn: u32) -> [T; RUN] {
        self.room.get(Self::place(turn))
    }

    /// `turn` is below `self.turns`. Once the runs have moved, `O` is `Plain`.
    fn read_far<O: Selects<Order>>(&self, turn: u32) -> [T; RUN] {
        // SAFETY: a whole run, which is an input's or the caller's own.
        unsafe { if self.moved { self.y } else { self.x }.read_known::<O, RUN>(run_at(turn)) }
    }

    /// `turn` is below `self.turns`.
    fn write(&self, turn: u32, run: [T; RUN]) {
        // SAFETY: a whole run, which the caller owns.
        unsafe { self.y.write_known::<Plain, RUN>(run_at(turn), run) }
    }
}
