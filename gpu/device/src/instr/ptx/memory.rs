//! Loads, stores, read-modify-writes and fences.

use crate::instr::{
    Arithmetic, AtomicScope, Number, Order, Reach, Region, Selects, Sole, Space, Update,
};
use core::arch::asm;

/// Emits `$head`, the text for the value that `$marker` selects, and then the choices after it.
/// The conditions are `const`, so only the selected instruction reaches LLVM.
macro_rules! choose {
    ($head:expr, [], $tail:expr, ($($operands:tt)*)) => {
        asm!(concat!($head, $tail), $($operands)* options(nostack))
    };
    ($head:expr, [space $($rest:tt)*], $($more:tt)*) => {
        choose!($head, [{M: Region::Global => ".global", Region::Shared => ".shared",
            Region::Cluster => ".shared::cluster"} $($rest)*],
            $($more)*)
    };
    ($head:expr, [scope $($rest:tt)*], $($more:tt)*) => {
        choose!($head, [
            {S: Reach::Block => ".cta", Reach::Cluster => ".cluster", Reach::Gpu => ".gpu",
                Reach::System => ".sys"} $($rest)*
        ], $($more)*)
    };
    ($head:expr, [{$marker:ident: $($value:pat => $text:literal),*} $($rest:tt)*], $($more:tt)*) => {
        choose!(@each $head, $marker, [$($value => $text),*], [$($rest)*], $($more)*)
    };
    (@each $head:expr, $marker:ident, [$($value:pat => $text:literal),*], $rest:tt, $tail:expr,
        $operands:tt) => {
        $(if const { matches!($marker::VALUE, $value) } {
            choose!(concat!($head, $text), $rest, $tail, $operands)
        } else)* {
            unreachable!()
        }
    };
}

/// How a load of memory that nobody writes begins, with any hint for the caches. From sm_90 a launch may start while
/// the last one still writes its input, and ptxas moves an `ld.global.nc` above the wait for that. A weak load stays
/// below it, and goes through the same L1 cache.
#[cfg(sm_90)]
macro_rules! ld_constant {
    ($($hint:literal)?) => { concat!("ld.weak.global", $($hint)?) };
}

#[cfg(not(sm_90))]
macro_rules! ld_constant {
    ($($hint:literal)?) => { concat!("ld.global", $($hint,)? ".nc") };
}

/// Loads `bytes` bytes: 1, 2, 4, 8, or 16 as two separate words. The comments `input` and `get` tell
/// `gridsync-build` which loads it may start early.
///
/// # Safety
/// The address is readable and a multiple of `bytes`. Any write that races with the load has the
/// same size, and both are atomic: in scopes that hold each other's thread, unless the load is [`Order::Guarded`].
#[inline(always)]
pub(crate) unsafe fn load<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    bytes: usize,
) -> [u64; 2] {
    macro_rules! ld {
        ($tail:literal, $($value:tt)*) => {
            if const { matches!(O::VALUE, Order::Plain) } {
                choose!("ld", [space], $tail, ($($value)*, in(reg64) address,))
            } else if const { O::PURE } {
                asm!(concat!(ld_constant!(), $tail, " // input"), $($value)*, in(reg64) address,
                    options(pure, readonly, nostack))
            } else if const { matches!(O::VALUE, Order::Constant) } {
                choose!(ld_constant!(), [], concat!($tail, " // input"), ($($value)*, in(reg64) address,))
            } else if const { matches!(O::VALUE, Order::LastUse) } {
                choose!(ld_constant!(".cs"), [], concat!($tail, " // input"), ($($value)*, in(reg64) address,))
            } else if const { matches!(O::VALUE, Order::Guarded) } {
                choose!("ld.relaxed.cta", [space], concat!($tail, " // get"), ($($value)*, in(reg64) address,))
            } else {
                choose!("ld", [
                    {O: Order::Relaxed => ".relaxed", Order::Acquire => ".acquire"} scope space
                ], $tail, ($($value)*, in(reg64) address,))
            }
        };
    }
    let (mut narrow, mut low, mut high) = (0u32, 0u64, 0u64);
    // SAFETY: the caller's contract.
    unsafe {
        match bytes {
            1 => ld!(".u8 {}, [{}];", out(reg32) narrow),
            2 => ld!(".u16 {}, [{}];", out(reg32) narrow),
            4 => ld!(".b32 {}, [{}];", out(reg32) narrow),
            8 => ld!(".b64 {}, [{}];", out(reg64) low),
            _ => ld!(".v2.b64 {{{}, {}}}, [{}];", out(reg64) low, out(reg64) high),
        }
    }
    [low | u64::from(narrow), high]
}

/// Stores the first `bytes` bytes of `bits`: 1, 2, 4, 8, or 16 as two separate words.
///
/// # Safety
/// As for [`load`], with the address writable, and for racing reads too.
#[inline(always)]
pub(crate) unsafe fn store<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    bytes: usize,
    bits: [u64; 2],
) {
    macro_rules! st {
        ($tail:literal, $($value:tt)*) => {
            if const { matches!(O::VALUE, Order::Plain) } {
                // An output's lines would push an input's out of the L1 cache, before a second pass has read them.
                choose!("st", [{M: Region::Global => ".global.L1::no_allocate", Region::Shared => ".shared",
                    Region::Cluster => ".shared::cluster"}], $tail, (in(reg64) address, $($value)*,))
            } else {
                choose!("st", [
                    {O: Order::Guarded | Order::Relaxed => ".relaxed", Order::Release => ".release"}
                    scope space
                ], $tail, (in(reg64) address, $($value)*,))
            }
        };
    }
    // SAFETY: the caller's contract.
    unsafe {
        match bytes {
            1 => st!(".u8 [{}], {};", in(reg32) bits[0] as u32),
            2 => st!(".u16 [{}], {};", in(reg32) bits[0] as u32),
            4 => st!(".b32 [{}], {};", in(reg32) bits[0] as u32),
            8 => st!(".b64 [{}], {};", in(reg64) bits[0]),
            _ => st!(".v2.b64 [{}], {{{}, {}}};", in(reg64) bits[0], in(reg64) bits[1]),
        }
    }
}

/// Calls `$emit!` with the PTX type and the registers of a vector whose elements have 2, 4 or 8 bytes.
macro_rules! by_element {
    ($emit:ident, $element:expr, $half:ident, $narrow:ident, $wide:ident, $direction:tt) => {
        match $element {
            2 => $emit!(".v4.b16", "{{{}, {}, {}, {}}}", $direction(reg16) $half[0],
                $direction(reg16) $half[1], $direction(reg16) $half[2], $direction(reg16) $half[3]),
            4 => $emit!(".v4.b32", "{{{}, {}, {}, {}}}", $direction(reg32) $narrow[0],
                $direction(reg32) $narrow[1], $direction(reg32) $narrow[2],
                $direction(reg32) $narrow[3]),
            _ => $emit!(".v2.b64", "{{{}, {}}}", $direction(reg64) $wide[0],
                $direction(reg64) $wide[1]),
        }
    };
}

/// The word with these halves. ptxas sees that a loaded pair is one already, whereas it would carry out LLVM's shifts.
#[inline(always)]
fn joined(low: u16, high: u16) -> u32 {
    let word;
    // SAFETY: a move between registers.
    unsafe {
        asm!("mov.b32 {}, {{{}, {}}};", out(reg32) word, in(reg16) low, in(reg16) high, options(pure, nomem, nostack));
    }
    word
}

/// The reverse of [`joined`].
#[inline(always)]
fn parted(word: u32) -> [u16; 2] {
    let (low, high);
    // SAFETY: a move between registers.
    unsafe {
        asm!("mov.b32 {{{}, {}}}, {};", out(reg16) low, out(reg16) high, in(reg32) word, options(pure, nomem, nostack));
    }
    [low, high]
}

/// Relaxed loads of neighbouring elements in one instruction: four of 2 or 4 bytes, or two of 8. Each
/// element is an atomic access of its own, and they are not ordered with each other.
///
/// # Safety
/// As for [`load`] of each element. The address is a multiple of their size together.
#[inline(always)]
pub(crate) unsafe fn load_vector<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    element: usize,
) -> [u64; 2] {
    let (mut half, mut narrow, mut wide) = ([0u16; 4], [0u32; 4], [0u64; 2]);
    macro_rules! ld {
        ($type:literal, $list:literal, $($value:tt)*) => {
            if const { matches!(O::VALUE, Order::Guarded) } {
                choose!("ld.relaxed.cta", [space],
                    concat!($type, " ", $list, ", [{}]; // get"), ($($value)*, in(reg64) address,))
            } else {
                choose!("ld", [{O: Order::Relaxed => ".relaxed"} scope space],
                    concat!($type, " ", $list, ", [{}];"), ($($value)*, in(reg64) address,))
            }
        };
    }
    // SAFETY: the caller's contract.
    unsafe { by_element!(ld, element, half, narrow, wide, out) };
    match element {
        2 => bytemuck::must_cast([joined(half[0], half[1]), joined(half[2], half[3]), 0, 0]),
        4 => bytemuck::must_cast(narrow),
        _ => wide,
    }
}

/// The stores that match [`load_vector`].
///
/// # Safety
/// As for [`store`] of each element. The address is a multiple of their size together.
#[inline(always)]
pub(crate) unsafe fn store_vector<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    element: usize,
    bits: [u64; 2],
) {
    let narrow: [u32; 4] = bytemuck::must_cast(bits);
    let half: [u16; 4] = bytemuck::must_cast([parted(narrow[0]), parted(narrow[1])]);
    macro_rules! st {
        ($type:literal, $list:literal, $($value:tt)*) => {
            choose!("st", [{O: Order::Guarded | Order::Relaxed => ".relaxed"} scope space],
                concat!($type, " [{}], ", $list, ";"), (in(reg64) address, $($value)*,))
        };
    }
    // SAFETY: the caller's contract.
    unsafe { by_element!(st, element, half, narrow, bits, in) }
}

macro_rules! load_if {
    ($wanted:expr, $address:expr, $form:literal, $comment:literal, $($value:tt)*) => {
        asm!(concat!("{{ .reg .pred p; setp.ne.u32 p, {0}, 0; @p ld.relaxed.gpu.global", $form, ", [{1}]; }}", $comment),
            in(reg32) u32::from($wanted), in(reg64) $address, $($value)*, options(nostack))
    };
}

/// If it is `wanted`, a relaxed load of global memory replaces `bits`, with no branch. It is of `count` elements of
/// `element` bytes: one or two of 8, or four of 4.
///
/// # Safety
/// If it is wanted, as for [`load_vector`].
#[inline(always)]
pub(crate) unsafe fn reload(
    wanted: bool,
    address: u64,
    (count, element): (usize, usize),
    bits: &mut [u64; 2],
) {
    // SAFETY: the caller's contract.
    unsafe {
        match (count, element) {
            (1, _) => load_if!(wanted, address, ".b64 {2}", "", inout(reg64) bits[0]),
            (_, 8) => {
                load_if!(wanted, address, ".v2.b64 {{{2}, {3}}}", "", inout(reg64) bits[0], inout(reg64) bits[1])
            }
            _ => {
                let [mut a, mut b, mut c, mut d]: [u32; 4] = bytemuck::must_cast(*bits);
                load_if!(wanted, address, ".v4.b32 {{{2}, {3}, {4}, {5}}}", "", inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d);
                *bits = bytemuck::must_cast([a, b, c, d]);
            }
        }
    }
}

/// If they are `wanted`, a relaxed load of `count` words of global memory, one or four, with no branch. The others are zero.
/// The comment `state` lets `gridsync-build` put it off, together with the wait for the last launch.
///
/// # Safety
/// If they are wanted, as for [`load_vector`].
#[inline(always)]
pub(crate) unsafe fn load_state(wanted: bool, address: u64, count: usize) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    // SAFETY: the caller's contract.
    unsafe {
        match count {
            1 => load_if!(wanted, address, ".b32 {2}", " // state", inout(reg32) a),
            _ => load_if!(wanted, address, ".v4.b32 {{{2}, {3}, {4}, {5}}}", " // state",
                inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d),
        }
    }
    [a, b, c, d]
}

/// The word for the caller's multiprocessor, of the 256 at `table`. It is dropped if it is not used.
///
/// # Safety
/// They are readable, and nobody writes them.
#[inline(always)]
pub(crate) unsafe fn near_pages(table: u64) -> u32 {
    let number: u32;
    // SAFETY: the caller's contract. A thread may move to another multiprocessor, so the number is only a hint.
    unsafe {
        asm!("mov.u32 {}, %smid;", out(reg32) number, options(pure, nomem, nostack));
        let word;
        asm!("ld.weak.global.b32 {}, [{}];", out(reg32) word, in(reg64) table + u64::from(number % 256 * 4),
            options(pure, readonly, nostack));
        word
    }
}

/// Starts bringing the line at a global address to the L2 cache.
#[inline(always)]
pub(crate) fn prefetch(address: u64) {
    // SAFETY: a hint, which gives no value and cannot fault.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nostack, nomem)) };
}

/// Orders the caller's ordinary accesses of global memory before the copy engine's. Needs sm_90.
#[inline(always)]
pub(crate) fn global_proxy_fence() {
    // SAFETY: a fence touches no memory.
    unsafe { asm!("fence.proxy.async.global;", options(nostack)) };
}

/// Calls `$emit!` with the PTX name, register class and Rust type for arithmetic on a number.
macro_rules! arithmetic {
    ($emit:ident, $arithmetic:expr, $number:expr) => {
        match ($arithmetic, $number) {
            (Arithmetic::Add, Number::U32 | Number::I32) => $emit!(".add.u32", reg32, u32),
            (Arithmetic::Add, Number::U64 | Number::I64) => $emit!(".add.u64", reg64, u64),
            (Arithmetic::Add, Number::F32) => $emit!(".add.f32", reg32, u32),
            (Arithmetic::Add, Number::F64) => $emit!(".add.f64", reg64, u64),
            (Arithmetic::Min, Number::U32) => $emit!(".min.u32", reg32, u32),
            (Arithmetic::Min, Number::I32) => $emit!(".min.s32", reg32, u32),
            (Arithmetic::Min, Number::U64) => $emit!(".min.u64", reg64, u64),
            (Arithmetic::Min, Number::I64) => $emit!(".min.s64", reg64, u64),
            (Arithmetic::Max, Number::U32) => $emit!(".max.u32", reg32, u32),
            (Arithmetic::Max, Number::I32) => $emit!(".max.s32", reg32, u32),
            (Arithmetic::Max, Number::U64) => $emit!(".max.u64", reg64, u64),
            (Arithmetic::Max, Number::I64) => $emit!(".max.s64", reg64, u64),
            (_, Number::F32 | Number::F64) => unreachable!(),
            (Arithmetic::And, Number::U32 | Number::I32) => $emit!(".and.b32", reg32, u32),
            (Arithmetic::And, Number::U64 | Number::I64) => $emit!(".and.b64", reg64, u64),
            (Arithmetic::Or, Number::U32 | Number::I32) => $emit!(".or.b32", reg32, u32),
            (Arithmetic::Or, Number::U64 | Number::I64) => $emit!(".or.b64", reg64, u64),
            (Arithmetic::Xor, Number::U32 | Number::I32) => $emit!(".xor.b32", reg32, u32),
            (Arithmetic::Xor, Number::U64 | Number::I64) => $emit!(".xor.b64", reg64, u64),
        }
    };
}

/// `atom`: updates a number, and returns its old bits.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub(crate) unsafe fn update<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    update: Update,
    number: Number,
    operand: u64,
) -> u64 {
    macro_rules! atom {
        ($name:literal, $class:ident, $type:ty $(, $slot:literal, $expected:expr)?) => {{
            let old: $type;
            choose!("atom", [
                {O: Order::Relaxed => ".relaxed", Order::Acquire => ".acquire",
                    Order::Release => ".release", Order::AcqRel => ".acq_rel"}
                scope space
            ], concat!($name, " {}, [{}], ", $($slot,)? "{};"), (
                out($class) old, in(reg64) address, $(in($class) $expected as $type,)?
                in($class) operand as $type,
            ));
            old as u64
        }};
    }
    // SAFETY: the caller's contract.
    unsafe {
        match (update, number.bytes()) {
            (Update::Combine(arithmetic), _) => arithmetic!(atom, arithmetic, number),
            (Update::Exchange, 4) => atom!(".exch.b32", reg32, u32),
            (Update::Exchange, _) => atom!(".exch.b64", reg64, u64),
            (Update::CompareExchange(old), 4) => atom!(".cas.b32", reg32, u32, "{}, ", old),
            (Update::CompareExchange(old), _) => atom!(".cas.b64", reg64, u64, "{}, ", old),
        }
    }
}

/// `red`: updates a number without waiting for the result. No fence makes it an acquire.
///
/// # Safety
/// As for [`store`].
#[inline(always)]
pub(crate) unsafe fn combine<M: Space, O: Selects<Order>, S: AtomicScope>(
    address: u64,
    arithmetic: Arithmetic,
    number: Number,
    operand: u64,
) {
    macro_rules! red {
        ($name:literal, $class:ident, $type:ty) => {
            choose!("red", [
                {O: Order::Relaxed => ".relaxed", Order::Release => ".release"} scope space
            ], concat!($name, " [{}], {};"), (in(reg64) address, in($class) operand as $type,))
        };
    }
    // SAFETY: the caller's contract.
    unsafe { arithmetic!(red, arithmetic, number) }
}

/// A fence. The one-sided forms exist from sm_90; for older cards ptxas accepts them and emits an
/// illegal instruction.
#[inline(always)]
pub(crate) fn fence<O: Selects<Order>, S: AtomicScope>() {
    // SAFETY: a fence touches no memory.
    unsafe {
        #[cfg(sm_90)]
        choose!("fence", [
            {O: Order::Acquire => ".acquire", Order::Release => ".release",
                Order::AcqRel => ".acq_rel"}
            scope
        ], ";", ());
        #[cfg(not(sm_90))]
        choose!("fence", [
            {O: Order::Acquire | Order::Release | Order::AcqRel => ".acq_rel"} scope
        ], ";", ());
    }
}

/// Declares `N` elements of shared memory, aligned to 16 bytes. Each copy of this function has its own
/// storage, and LLVM copies code that follows a branch into both sides. So only a kernel's entry calls it,
/// before its first branch. The launcher checks that, by [`SHARED_ARRAY`](crate::abi::SHARED_ARRAY).
#[inline(always)]
pub(crate) fn declare_shared<T, const N: usize>() -> u64 {
    let address;
    // SAFETY: declares aligned storage and takes its address.
    unsafe {
        asm!(
            "{{ .shared .align 16 .b8 gridsync_array[{}]; mov.u64 {}, gridsync_array; }}",
            const size_of::<[T; N]>(),
            out(reg64) address,
            options(nostack, nomem),
        );
        aligned(address)
    }
}

/// Tells LLVM, which then drops the tests before wide accesses.
///
/// # Safety
/// `address` is a multiple of 16.
#[inline(always)]
unsafe fn aligned(address: u64) -> u64 {
    // SAFETY: the caller's contract.
    unsafe { core::hint::assert_unchecked(address % 16 == 0) };
    address
}

core::arch::global_asm!(
    ".extern .shared .align 128 .b8 gridsync_dynamic_shared[];",
    ".visible .global .align 8 .b64 gridsync_panic_addresses[2];",
    ".shared .align 16 .b32 gridsync_scratch[{}];",
    ".shared .align 16 .b8 gridsync_cluster_totals[{}];",
    ".shared .align 16 .b8 gridsync_pipeline_barriers[{}];",
    ".shared .align 16 .b8 gridsync_pipeline_labels[{}];",
    const crate::abi::SCRATCH_WORDS,
    const Sole::ClusterTotals.bytes(),
    const Sole::PipelineBarriers.bytes(),
    const Sole::PipelineLabels.bytes(),
);

/// The address of one of the shared arrays above.
macro_rules! address_of {
    ($name:literal) => {{
        let address;
        // SAFETY: takes an address.
        unsafe {
            asm!(concat!("mov.u64 {}, ", $name, ";"), out(reg64) address, options(nostack, nomem));
        }
        address
    }};
}

/// The address of `array`, as `N` elements aligned to 16 bytes. Only kernels that call this pay for it.
#[inline(always)]
pub(crate) fn declare_sole<T, const N: usize>(array: Sole) -> u64 {
    assert!(size_of::<[T; N]>() <= array.bytes());
    match array {
        Sole::ClusterTotals => address_of!("gridsync_cluster_totals"),
        Sole::PipelineBarriers => address_of!("gridsync_pipeline_barriers"),
        Sole::PipelineLabels => address_of!("gridsync_pipeline_labels"),
    }
}

/// The address of the library's own shared memory. It is one array for the whole module, so that
/// the panic handler reaches it too.
#[inline(always)]
pub(crate) fn declare_scratch() -> u64 {
    address_of!("gridsync_scratch")
}

/// A load that never runs. Every global access takes a descriptor from a uniform register, which ptxas fills before the first. If a
/// bounds check came before that, it would keep the descriptor in ordinary registers, and move it back for each access of the kernel.
#[inline(always)]
pub(crate) fn fetch_descriptor(address: u64) {
    if cfg!(sm_80) {
        // SAFETY: the register is below the number of multiprocessors, so the condition fails.
        unsafe {
            asm!(
                "{{ .reg .pred p; .reg .b32 n; mov.u32 n, %smid; setp.lt.s32 p, n, 0; @p ld.volatile.global.u8 n, [{}]; }}",
                in(reg64) address, options(nomem, nostack),
            );
        }
    }
}

/// The same address, where it has been declared before.
#[inline(always)]
pub(crate) fn scratch() -> u64 {
    declare_scratch()
}

/// The address of the block's dynamic shared memory, aligned to 128 bytes.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "the simulator needs the element's size")]
pub(crate) fn dynamic_shared<T>() -> u64 {
    let address = address_of!("gridsync_dynamic_shared");
    // SAFETY: it is declared so.
    unsafe { aligned(address) }
}

/// The workspace and the mailbox, or zeros if the launcher did not load this module.
#[inline(always)]
pub(crate) fn panic_addresses() -> (u64, u64) {
    let (workspace, mailbox);
    // SAFETY: the variable is declared above, and written only before any launch.
    unsafe {
        asm!(
            "ld.global.b64 {}, [gridsync_panic_addresses];",
            "ld.global.b64 {}, [gridsync_panic_addresses+8];",
            out(reg64) workspace,
            out(reg64) mailbox,
            options(nostack),
        );
    }
    (workspace, mailbox)
}
