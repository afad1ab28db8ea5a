//! The qualifiers of a memory instruction, as values and as the types that select them.

/// How an access is ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// A weak access. A race on it is undefined behaviour.
    Plain,
    /// A weak load of memory that nobody writes during the launch.
    Constant,
    /// The same, of data that will not be read again, so the caches drop it first.
    LastUse,
    /// Relaxed on the card, so a race only gives a stale value; the simulator reports the race. A load has the block's
    /// scope, so that the L1 cache serves it. Whatever orders another block's write before it has emptied that cache.
    Guarded,
    /// See [`Relaxed`].
    Relaxed,
    /// See [`Acquire`].
    Acquire,
    /// See [`Release`].
    Release,
    /// See [`AcqRel`].
    AcqRel,
}

/// The threads with which an access is atomic, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// See [`BlockScope`].
    Block,
    /// See [`ClusterScope`].
    Cluster,
    /// See [`GpuScope`].
    Gpu,
    /// See [`SystemScope`].
    System,
}

/// A PTX state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// See [`GlobalSpace`].
    Global,
    /// See [`SharedSpace`].
    Shared,
    /// See [`ClusterSpace`].
    Cluster,
}

/// A type that stands for one value of the qualifier `Q`. It seals the public traits below.
pub trait Selects<Q>: Copy {
    /// The value.
    const VALUE: Q;
    /// Whether the compiler may move, merge or drop the access.
    const PURE: bool = false;
}

macro_rules! markers {
    ($kind:ident: $($(#[$doc:meta])* $name:ident = $value:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name;

        impl Selects<$kind> for $name {
            const VALUE: $kind = $kind::$value;
        }
    )*};
}

markers! { Order:
    /// Memory on which no access races, so that it takes weak ones.
    Plain = Plain;
    /// Global memory that nobody writes during the launch.
    Constant = Constant;
    /// The same, which the kernel will not read again.
    LastUse = LastUse;
    /// Selects [`Order::Guarded`].
    Guarded = Guarded;
    /// Atomic, and orders no other access.
    Relaxed = Relaxed;
    /// Later accesses see what preceded the [`Release`] whose value was read.
    Acquire = Acquire;
    /// Publishes earlier accesses to any thread that reads this value with [`Acquire`].
    Release = Release;
    /// Both [`Acquire`] and [`Release`].
    AcqRel = AcqRel;
}

/// Selects [`Order::Constant`], for a load that the compiler may move, merge or drop. Loads that are meant to
/// be in flight together take [`Constant`], or it would move each to its use.
#[derive(Clone, Copy)]
pub struct Movable;

impl Selects<Order> for Movable {
    const VALUE: Order = Order::Constant;
    const PURE: bool = true;
}

markers! { Reach:
    /// The threads of the caller's block (PTX `.cta`).
    BlockScope = Block;
    /// The threads of the caller's cluster (PTX `.cluster`). Needs sm_90.
    ClusterScope = Cluster;
    /// Every thread on the card (PTX `.gpu`).
    GpuScope = Gpu;
    /// The card, the host and other cards (PTX `.sys`).
    SystemScope = System;
}

markers! { Region:
    /// Device memory, which every block reaches.
    GlobalSpace = Global;
    /// The shared memory of the caller's block.
    SharedSpace = Shared;
}

/// Shared memory that every block of the caller's cluster reaches. If `OWN`, it is that of the caller's block, which
/// takes the quicker instructions. Needs sm_90.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterSpace<const OWN: bool = false>;

impl<const OWN: bool> Selects<Region> for ClusterSpace<OWN> {
    const VALUE: Region = if OWN { Region::Shared } else { Region::Cluster };
}

/// [`Relaxed`], [`Acquire`], [`Release`] or [`AcqRel`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not one of gridsync's orderings",
    note = "use `gridsync_device::Relaxed`, `Acquire`, `Release` or `AcqRel`, not those of `core`"
)]
pub trait Ordering: Selects<Order> {}
impl Ordering for Relaxed {}
impl Ordering for Acquire {}
impl Ordering for Release {}
impl Ordering for AcqRel {}

/// [`Relaxed`] or [`Acquire`].
#[diagnostic::on_unimplemented(message = "a load is `Relaxed` or `Acquire`, not `{Self}`")]
pub trait LoadOrdering: Ordering {}
impl LoadOrdering for Relaxed {}
impl LoadOrdering for Acquire {}

/// [`Relaxed`] or [`Release`].
#[diagnostic::on_unimplemented(
    message = "a write that returns nothing is `Relaxed` or `Release`, not `{Self}`"
)]
pub trait StoreOrdering: Ordering {}
impl StoreOrdering for Relaxed {}
impl StoreOrdering for Release {}

/// [`Acquire`], [`Release`] or [`AcqRel`].
#[diagnostic::on_unimplemented(
    message = "a fence is `Acquire`, `Release` or `AcqRel`, not `{Self}`"
)]
pub trait FenceOrdering: Ordering {}
impl FenceOrdering for Acquire {}
impl FenceOrdering for Release {}
impl FenceOrdering for AcqRel {}

/// The threads that an atomic access or a fence is coherent with.
pub trait AtomicScope: Selects<Reach> {}
impl AtomicScope for BlockScope {}
impl AtomicScope for ClusterScope {}
impl AtomicScope for GpuScope {}
impl AtomicScope for SystemScope {}

/// Where memory lives that threads may write.
#[diagnostic::on_unimplemented(message = "memory of the kind `{Self}` cannot be written")]
pub trait Space: Selects<Region> {
    /// The narrowest scope that holds every thread of the kernel that can reach this memory.
    type Scope: AtomicScope;
}

impl Space for GlobalSpace {
    type Scope = GpuScope;
}

impl Space for SharedSpace {
    type Scope = BlockScope;
}

impl<const OWN: bool> Space for ClusterSpace<OWN> {
    type Scope = ClusterScope;
}
