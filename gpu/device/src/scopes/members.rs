//! What differs from scope to scope, and the collectives, which are written once on that.

use crate::{
    abi::MAX_WORDS,
    instr::{self, Site},
    ops::{Max, Operator, Scan, Sum, words},
};
use bytemuck::Pod;

/// The names of a scope's calls, for reports and timelines.
pub(crate) struct Calls {
    pub(crate) sync: &'static str,
    pub(crate) all_reduce: &'static str,
    pub(crate) all_reduce_and_sync: &'static str,
    pub(crate) scan: &'static str,
    pub(crate) broadcast: &'static str,
    pub(crate) arrive: &'static str,
    pub(crate) arrive_with: &'static str,
    pub(crate) all_gather: &'static str,
    pub(crate) begin_gather: &'static str,
    pub(crate) broadcast_vector: &'static str,
    pub(crate) all_reduce_vector: &'static str,
    pub(crate) reduce_scatter: &'static str,
    pub(crate) sum_vector_within: &'static str,
}

/// The [`Calls`] of the scope of this name. A `const fn` cannot join strings.
macro_rules! calls {
    ($scope:literal) => {
        calls!($scope: sync all_reduce all_reduce_and_sync scan broadcast arrive arrive_with all_gather begin_gather
            broadcast_vector all_reduce_vector reduce_scatter sum_vector_within)
    };
    ($scope:literal: $($call:ident)*) => {
        Calls { $($call: concat!($scope, ".", stringify!($call))),* }
    };
}
pub(crate) use calls;

/// The threads of one kind of scope, and the protocols by which they meet. They all call each method but the first two.
pub(crate) trait Members {
    const CALLS: Calls;

    /// The caller's rank among them.
    fn thread_rank(&self) -> u32;

    fn threads(&self) -> u32;

    /// Begins a collective on values of `T`, and tells the simulator which.
    fn begin<T, O>(&self, kind: &'static str, len: usize, site: Site);

    /// Waits for them all, and orders their memory accesses.
    fn barrier(&mut self, site: Site);

    /// Gives each the combination of their values. If `ORDERED`, it is a barrier too.
    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> T;

    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> Scan<T>;

    /// Gives each the value of the thread `from`, which exists.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn announce<T: Pod>(&mut self, value: T, from: u32, site: Site) -> T {
        let mine = if self.thread_rank() == from { value } else { T::zeroed() };
        self.reduce::<T, _, false>(mine, Either, site)
    }

    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn sync(&mut self) {
        let site = Site::here(const { Self::CALLS.sync });
        let _at = instr::attribute(site);
        self.begin::<(), ()>("sync", 0, site);
        self.barrier(site);
    }

    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn all_reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
    ) -> T {
        let site = Site::here(
            const { if ORDERED { Self::CALLS.all_reduce_and_sync } else { Self::CALLS.all_reduce } },
        );
        let _at = instr::attribute(site);
        self.begin::<T, O>(if ORDERED { "all_reduce_and_sync" } else { "all_reduce" }, 0, site);
        if const { O::ADDS_AS_F32 } {
            O::from_f32(self.reduce::<_, _, ORDERED>(O::to_f32(value), Sum, site))
        } else {
            self.reduce::<_, _, ORDERED>(value, operator, site)
        }
    }

    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn scan<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> Scan<T> {
        let site = Site::here(const { Self::CALLS.scan });
        let _at = instr::attribute(site);
        self.begin::<T, O>("scan", 0, site);
        if const { O::ADDS_AS_F32 } {
            self.running_totals(O::to_f32(value), Sum, site).map(O::from_f32)
        } else {
            self.running_totals(value, operator, site)
        }
    }

    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn broadcast<T: Pod>(&mut self, value: T, from: usize) -> T {
        let site = Site::here(const { Self::CALLS.broadcast });
        let _at = instr::attribute(site);
        assert!(from < self.threads() as usize, "the scope has no thread of this rank");
        self.begin::<T, ()>("broadcast", from, site);
        self.announce(value, from as u32, site)
    }
}

/// Gives the one value that is not all zeros.
#[derive(Clone, Copy)]
struct Either;

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Operator<T> for Either {
    fn combine(self, a: T, b: T) -> T {
        words::assemble(|index| words::word(a, index) | words::word(b, index))
    }

    fn neutral(self) -> Option<T> {
        Some(T::zeroed())
    }

    fn in_one_step(self, value: T) -> Option<T> {
        let mut all = [0; MAX_WORDS];
        for index in 0..words::count::<T>() {
            all[index] = Max.in_one_step(words::word(value, index))?;
        }
        Some(words::assemble(|index| all[index]))
    }
}
