//! The instructions off the GPU: each is passed to a [`Machine`]. Not a stable interface.

pub(crate) mod instructions;

pub use super::{
    Among, Arithmetic, Arrive, ChannelEnd, ChannelUse, Collective, Meet, Number, Order, Orders,
    Passing, Phase, Reach, Region, Register, ShareUse, Site, Update, WarpOp,
};
use core::{cell::Cell, panic::Location, ptr::NonNull};

/// One memory instruction, less its data.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The state space.
    pub region: Region,
    /// The first byte.
    pub address: u64,
    /// 1, 2, 4, 8 or 16.
    pub bytes: usize,
    /// Its ordering.
    pub order: Order,
    /// Its scope, which means nothing for a weak access.
    pub reach: Reach,
    /// The kernel's call that led to it.
    pub site: Site,
    /// The line of this crate that issued it.
    pub origin: &'static Location<'static>,
}

/// Something that runs GPU threads. Each call is made by the thread that the machine is running,
/// and the machine may run others before it returns.
///
/// Addresses come from kernel code, so a machine checks them before it follows them.
pub trait Machine {
    /// Reads a special register.
    fn register(&self, register: Register) -> u32;
    /// `ld`, into the low bytes of the result.
    fn load(&self, access: Access) -> [u64; 2];
    /// `st`, from the low bytes of `bits`.
    fn store(&self, access: Access, bits: [u64; 2]);
    /// `atom`, or `red` if `observed` is false. Returns the old bits.
    fn update(&self, access: Access, change: Change, observed: bool) -> u64;
    /// `fence`, issued by the line `origin` of this crate.
    fn fence(&self, order: Order, reach: Reach, origin: &'static Location<'static>);
    /// The address of the caller's next static shared array. Every thread declares the same ones.
    fn declare_shared(&self, element: usize, len: usize) -> u64;
    /// The address of the library's own shared array, which is declared first.
    fn scratch(&self) -> u64;
    /// The address of the block's dynamic shared memory.
    fn dynamic_shared(&self, element: usize) -> u64;
    /// The aligned barrier of the whole block.
    fn block_barrier(&self, site: Site);
    /// An instruction of the lanes in `mask`.
    fn warp(&self, op: WarpOp, mask: u32, value: u32, site: Site) -> u32;
    /// The operands of an instruction that a whole warp executes, and that came with the architecture `needs`.
    /// Gives the caller's lane, and the `words` of every lane.
    fn pool(&self, words: [u32; 6], needs: u32, site: Site) -> (usize, Pool);
    /// An instruction of a thread's asynchronous copies.
    fn async_copy(&self, op: AsyncCopy, site: Site);
    /// An instruction of a named barrier, a cluster, an mbarrier or a bulk copy.
    fn collective(&self, op: Collective, site: Site) -> u64;
    /// The caller begins a public collective. The n-th calls of all the threads of a scope must agree.
    fn begin_collective(&self, _call: Call, _site: Site) {}
    /// From here on, the caller's barriers and fences order only this much of the kernel's memory. Gives what they
    /// did until now.
    fn promise(&self, _orders: Orders) -> Orders {
        Orders::AsWritten
    }
    /// The caller does this with a vector that passes between blocks.
    fn pass(&self, _what: Passing, _site: Site) {}
    /// The caller uses its share of the `runs` runs at `address`, which are dealt to the threads of the grid in turn.
    /// `within` is the call whose closure it is running, or the kernel's entry.
    fn use_share(&self, _how: ShareUse, _address: u64, _runs: usize, _site: Site, _within: Site) {}
    /// `griddepcontrol.wait`.
    fn await_previous_launch(&self) {}
    /// `griddepcontrol.launch_dependents`.
    fn release_next_launch(&self) {}
    /// The caller, in this wait, will repeat its last atomic loads until one changes.
    fn poll_failed(&self, wait: crate::abi::Wait, site: Site);
    /// A count that grows as the machine works, and wraps.
    fn cycles(&self) -> u32;
    /// The wall clock.
    fn nanoseconds(&self) -> u64;
    /// `nanosleep`.
    fn sleep(&self, nanoseconds: u32);
    /// Ends the calling thread.
    fn exit(&self) -> !;
}

/// The operands of each lane of a warp.
pub type Pool = std::rc::Rc<[[u32; 6]; 32]>;

/// `cp.async` and its kin, which need sm_80.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields are the PTX operands")]
pub enum AsyncCopy {
    /// Begins a copy from global to shared memory.
    Start { to: u64, from: u64, bytes: u32 },
    /// Makes a group of the caller's copies that are in none.
    Commit,
    /// Waits for all but the caller's last `pending` groups.
    Wait { pending: u32 },
}

/// What the threads that make one collective call must agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// Who makes it.
    pub among: Among,
    /// The kind of collective, as in "all_reduce". An `arrive` counts as "sync".
    pub kind: &'static str,
    /// The name of its value's type, or "".
    pub value: &'static str,
    /// The name of its operator's type, or "".
    pub operator: &'static str,
    /// A vector's length or a broadcast's source, or 0.
    pub len: usize,
}

/// A read-modify-write, less its address.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    /// What it does.
    pub update: Update,
    /// The type that it computes in.
    pub number: Number,
    /// The bits of its operand.
    pub operand: u64,
}

impl Change {
    /// The bits that replace `old`.
    pub fn apply(self, old: u64) -> u64 {
        match self.update {
            Update::Combine(arithmetic) => arithmetic.apply(self.number, old, self.operand),
            Update::CompareExchange(expected) if expected != old => old,
            Update::Exchange | Update::CompareExchange(_) => self.operand,
        }
    }
}

impl Arithmetic {
    /// Combines the bits of two numbers.
    pub fn apply(self, number: Number, a: u64, b: u64) -> u64 {
        let value = |bits: u64| match number {
            Number::I32 => i128::from(bits as i32),
            Number::I64 => i128::from(bits as i64),
            _ => i128::from(bits),
        };
        match (self, number) {
            (Self::Add, Number::F32) => {
                (f32::from_bits(a as u32) + f32::from_bits(b as u32)).to_bits().into()
            }
            (Self::Add, Number::F64) => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
            (Self::Add, Number::U32 | Number::I32) => (a as u32).wrapping_add(b as u32).into(),
            (Self::Add, Number::U64 | Number::I64) => a.wrapping_add(b),
            (Self::Min, _) => core::cmp::min_by_key(a, b, |&bits| value(bits)),
            (Self::Max, _) => core::cmp::max_by_key(a, b, |&bits| value(bits)),
            (Self::And, _) => a & b,
            (Self::Or, _) => a | b,
            (Self::Xor, _) => a ^ b,
        }
    }
}

std::thread_local! {
    static MACHINE: Cell<Option<NonNull<dyn Machine>>> = const { Cell::new(None) };
    /// The site of the GPU thread that is running.
    static SITE: Cell<Site> = Cell::new(entry());
}

fn entry() -> Site {
    Site::here("the kernel's entry")
}

/// A machine calls this first in each GPU thread, which would otherwise begin at the site where
/// some other thread had stopped.
pub fn begin_thread() {
    SITE.set(entry());
}

/// Runs `body` with `machine` serving the instructions of this OS thread.
pub fn with_machine<R>(machine: &(dyn Machine + 'static), body: impl FnOnce() -> R) -> R {
    struct Restore(Option<NonNull<dyn Machine>>, Site);
    impl Drop for Restore {
        fn drop(&mut self) {
            MACHINE.set(self.0);
            SITE.set(self.1);
        }
    }
    let _restore = Restore(MACHINE.replace(Some(NonNull::from(machine))), SITE.replace(entry()));
    body()
}

/// Calls the machine. It may switch GPU threads, so the caller's site is put back afterwards.
#[inline]
fn serve<R>(instruction: impl FnOnce(&dyn Machine, Site) -> R) -> R {
    let machine = MACHINE.get().expect("kernel code runs only in a launch on a GPU or simulator");
    let site = SITE.get();
    // SAFETY: `with_machine` borrows the machine for as long as it is installed.
    let result = instruction(unsafe { machine.as_ref() }, site);
    SITE.set(site);
    result
}
