//! Loaded kernels, and the settings for launching one.

use crate::{
    Args, Call, Device, Dim, Error, Plan, Ptx, Result,
    arguments::{ownership, typed::Binder},
    backend::{BoundBuffer, Function, Program},
    code::{features::Features, shape::Shape},
    launch::work::{Ready, Work},
    plan::{Blocks, Limits, Request},
};
use gridsync_device::{
    Kernel, Launch,
    abi::{Annex, COUNTS_THREADS, MAX_BLOCKS, Method, Tape},
};
use std::{fmt, sync::Arc, time::Duration};

/// The kernels of one [`Ptx`], loaded on a device by [`Device::load`].
#[derive(Clone)]
pub struct Module {
    device: Device,
    program: Arc<dyn Program>,
    features: Arc<Features>,
    is_sparing: bool,
}

impl Device {
    /// Loads kernels. On a GPU the driver compiles each one's PTX, which can take a second the first time. That
    /// happens when its launch is first planned or made ready, or here, if kernels might share a `static`.
    /// Devices on one card share what is compiled, and one copy of each `static`, so a second stream's load costs
    /// nothing.
    pub fn load(&self, ptx: &Ptx) -> Result<Module> {
        let program = self.backend().load(ptx, self.workspace().addresses())?;
        let text = ptx.text(self.info().architecture).unwrap_or_default();
        let features = Arc::new(Features::of(text));
        Ok(Module { device: self.clone(), program, features, is_sparing: false })
    }

    /// The address of each annex that is `used`, and zero for any other.
    fn annexes(&self, used: [bool; Annex::ALL.len()]) -> Result<[u64; Annex::ALL.len()]> {
        let mut addresses = [0; Annex::ALL.len()];
        for annex in Annex::ALL.into_iter().filter(|&annex| used[annex as usize]) {
            addresses[annex as usize] = self.workspace().annex(self.backend(), annex)?;
        }
        Ok(addresses)
    }
}

impl Module {
    /// The device that it is loaded on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The same module, for kernels that are launched in many shapes, as each form takes the driver up to a second. The default
    /// block gets no form of its own, and a grid gets one only for vector calls and channels. An all-reduce then takes up to a
    /// quarter longer, and more registers.
    #[must_use]
    pub fn compiled_sparingly(self) -> Self {
        Self { is_sparing: true, ..self }
    }

    /// A launcher for one of its kernels: `module.kernel(my_kernels::center())`.
    pub fn kernel<P>(&self, kernel: Kernel<P>) -> Result<Launcher<P>> {
        let (card, needs) = (self.device.info().architecture, kernel.min_arch());
        if card < needs {
            return Err(Error::OldCard { kernel: kernel.name(), card, needs });
        }
        self.features.check(&kernel)?;
        let mut threads = kernel.threads().unwrap_or(kernel.max_threads().min(256));
        let used = self.program.find(kernel.name(), kernel.signature())?;
        if kernel.signature().is_none() {
            // Only its machine code knows its launch bounds.
            threads =
                threads.min(self.program.function(kernel.name(), Shape::default())?.max_threads());
        }
        let uses = |annex| used.annexes[annex as usize];
        let exchanges = [Annex::Vectors, Annex::Sums, Annex::Channels].into_iter().any(uses);
        let blocks = Blocks::AtMost(u32::MAX);
        let request = Request { blocks, threads: threads.into(), cluster: 1, dynamic_shared: 0 };
        Ok(Launcher {
            device: self.device.clone(),
            program: self.program.clone(),
            annexes: self.device.annexes(used.annexes)?,
            entry: kernel.name(),
            usual_threads: if self.is_sparing { kernel.threads() } else { Some(threads) },
            tells_grid: exchanges
                || uses(Annex::Tables) && kernel.is_cooperative() && !self.is_sparing,
            kernel,
            request,
            deadline: Some(Duration::from_secs(10)),
            method: None,
            overlapping: false,
        })
    }
}

type Planned = (Arc<dyn Function>, Plan);

/// Launches one kernel, whose parameters are the tuple `P`. Cloning it is cheap.
///
/// By default a block has the kernel's `threads`, or else 256 (fewer if it allows no more), and the grid has as many
/// blocks as the device holds at once. One whose blocks wait for each other takes four on a multiprocessor where five to seven fit.
#[derive(Clone)]
pub struct Launcher<P> {
    pub(crate) device: Device,
    program: Arc<dyn Program>,
    /// The kernel's own, or the one that records a timeline.
    entry: &'static str,
    annexes: [u64; Annex::ALL.len()],
    /// The block that has a form of its own.
    usual_threads: Option<u32>,
    /// Whether each of the first few grids has one too.
    tells_grid: bool,
    kernel: Kernel<P>,
    request: Request,
    deadline: Option<Duration>,
    method: Option<Method>,
    overlapping: bool,
}

impl<P: Copy + 'static> Launcher<P> {
    /// Sets the threads in a block.
    #[must_use]
    pub fn threads(mut self, threads: impl Into<Dim>) -> Self {
        self.request.threads = threads.into();
        self
    }

    /// Sets the blocks in the grid. If the kernel takes the `Grid` and they cannot all be resident,
    /// the launch is refused.
    #[must_use]
    pub fn blocks(mut self, blocks: impl Into<Dim>) -> Self {
        self.request.blocks = Blocks::Exactly(blocks.into());
        self
    }

    /// Takes as many blocks as fit, up to `blocks`. Fewer blocks cross a barrier sooner.
    #[must_use]
    pub fn at_most_blocks(mut self, blocks: u32) -> Self {
        self.request.blocks = Blocks::AtMost(blocks);
        self
    }

    /// Groups the blocks into clusters of this many along x, from 1 to 8. More than 1 needs sm_90.
    #[must_use]
    pub fn cluster(mut self, blocks: u32) -> Self {
        self.request.cluster = blocks;
        self
    }

    /// Sets the bytes of a block's `DynamicShared`.
    #[must_use]
    pub fn dynamic_shared(mut self, bytes: usize) -> Self {
        self.request.dynamic_shared = bytes;
        self
    }

    /// Sets how long a wait may last while no other thread of the launch gets past one, before the launch ends with
    /// [`Error::Timeout`]. The default is 10 seconds; `None` waits for ever.
    #[must_use]
    pub fn deadline(mut self, deadline: impl Into<Option<Duration>>) -> Self {
        self.deadline = deadline.into();
        self
    }

    /// Lets the kernel start while the one before it in the stream or the graph is still ending,
    /// which hides part of the time between them. This is CUDA's programmatic dependent launch. The
    /// kernel still waits for that one before it touches global memory, so results do not change.
    ///
    /// The launch is an ordinary one below sm_90, on the simulator, where the driver refuses, and
    /// for an entry that `#[kernel]` did not make, unless it begins with `griddepcontrol.wait`.
    /// [`Plan::overlapping`] says whether the driver will be asked.
    #[must_use]
    pub fn overlapping(mut self) -> Self {
        self.overlapping = true;
        self
    }

    /// For tests and tuning: replaces the library's choice of method, for shapes that it suits.
    #[doc(hidden)]
    #[must_use]
    pub fn method(mut self, method: Method) -> Self {
        self.method = Some(method);
        self
    }

    /// The most bytes that [`dynamic_shared`](Self::dynamic_shared) accepts.
    pub fn max_dynamic_shared(&self) -> usize {
        // If it does not compile, the launch says so.
        let fixed = self.general().map_or(0, |it| it.static_shared());
        self.device.info().shared_per_block.saturating_sub(fixed)
    }

    /// The shape that a launch would have, or why it would be refused.
    pub fn plan(&self) -> Result<Plan> {
        Ok(self.planned(|_| None)?.1)
    }

    /// The plan, and machine code that suits it. If that is the general form, `better` may replace it.
    fn planned(&self, better: impl FnOnce(Dim) -> Option<Planned>) -> Result<Planned> {
        let asked = match self.request.blocks {
            Blocks::Exactly(blocks) => blocks,
            Blocks::AtMost(blocks) => blocks.into(),
        };
        // So small a grid is likely to fit. Then the driver need not compile the general form as well.
        let is_small = asked.count() <= 2 * self.device.info().multiprocessors;
        if let Some(exact) = is_small.then(|| self.for_grid(asked)).flatten() {
            return Ok(exact);
        }
        let general = self.plan_for(self.general()?, self.request)?;
        Ok(better(general.1.blocks).unwrap_or(general))
    }

    /// The machine code for any grid of the blocks that it has now.
    fn general(&self) -> Result<Arc<dyn Function>> {
        let shape = Shape::requested(&self.request, self.usual_threads);
        self.function(if self.allows_block() { shape } else { Shape::default() })
    }

    /// The machine code for this one grid, if the kernel gains by that and the grid then fits. The methods for other grids go,
    /// and layouts fold into constants, which makes a round up to a fifth quicker.
    fn for_grid(&self, blocks: Dim) -> Option<Planned> {
        let request = Request { blocks: Blocks::Exactly(blocks), ..self.request };
        if !self.tells_grid || !self.allows_block() || !(1..=MAX_BLOCKS).contains(&blocks.count()) {
            return None;
        }
        let shape = Shape::exactly(request.threads, blocks, self.method_for(blocks))?;
        self.plan_for(self.function(shape).ok()?, request).ok()
    }

    /// A block that will be refused is not worth compiling for.
    fn allows_block(&self) -> bool {
        (1..=self.kernel.max_threads()).contains(&self.request.threads.count())
    }

    fn function(&self, shape: Shape) -> Result<Arc<dyn Function>> {
        let function = self.program.function(self.entry, shape)?;
        function.declare_shared(self.kernel.shared_arrays()).map(|()| function)
    }

    fn method_for(&self, blocks: Dim) -> Method {
        let (blocks, threads) = (blocks.count(), self.request.threads.count());
        let usual = Method::for_shape(blocks, threads);
        let chosen = self.method.map(|method| Method { reciprocal: usual.reciprocal, ..method });
        chosen.filter(|method| method.suits(blocks, threads)).unwrap_or(usual)
    }

    fn plan_for(&self, function: Arc<dyn Function>, request: Request) -> Result<Planned> {
        let limits = Limits {
            device: self.device.info(),
            max_threads: function.max_threads().min(self.kernel.max_threads()),
            static_shared: function.static_shared(),
            cooperative: self.kernel.is_cooperative(),
        };
        let refused = |problem| Error::Plan { kernel: self.kernel.name(), problem };
        let Request { threads, dynamic_shared, cluster, .. } = request;
        request.check_block(&limits).map_err(refused)?;
        let resident = function.resident_blocks(threads.count(), dynamic_shared, cluster)?;
        let resident = resident.min(self.device.most_blocks());
        let plan = request.plan(&limits, resident).map_err(refused)?;
        let overlapping = self.overlapping && function.may_overlap();
        let (registers, local_bytes) = function.footprint().unzip();
        Ok((function, Plan { overlapping, registers, local_bytes, ..plan }))
    }

    /// Runs the kernel, and returns when it has ended.
    pub fn launch(&self, args: impl Args<P>) -> Result<()> {
        self.call(args)?.run()
    }

    /// Checks a launch and makes it ready, to run later or many times.
    pub fn call<'a>(&self, args: impl Args<P> + 'a) -> Result<Call<'a>> {
        self.call_recording(args, Tape::NONE, None)
    }

    /// The same launcher, for the entry that records a timeline.
    pub(crate) fn recording(&self) -> Result<Self> {
        let reason = "it records no timeline. Mark it `#[kernel(timeline)]`";
        let absent = Error::UnknownKernel { kernel: self.kernel.name(), reason };
        let entry = self.kernel.timeline().ok_or(absent)?;
        let annexes =
            self.device.annexes(self.program.find(entry, self.kernel.signature())?.annexes)?;
        Ok(Self { annexes, entry, ..self.clone() })
    }

    /// As [`call`](Self::call). `records` is the memory of the `timeline`, which outlives the call.
    pub(crate) fn call_recording<'a>(
        &self,
        args: impl Args<P> + 'a,
        timeline: Tape,
        records: Option<BoundBuffer>,
    ) -> Result<Call<'a>> {
        let (function, plan) = self.planned(|blocks| self.for_grid(blocks))?;
        let (device, kernel) = (&self.device, self.kernel.name());
        let mut binder = Binder::new(device.id(), device.place(), self.kernel.parameters());
        let mut params = args.bind(&mut binder);
        if let Some((argument, problem)) = binder.problem {
            return Err(Error::Argument { kernel, argument, problem });
        }
        let keeper = device.backend().keeper();
        for &(argument, tracked) in &binder.tracked {
            if let Some(problem) = tracked.problem(keeper) {
                return Err(Error::Argument { kernel, argument, problem });
            }
        }
        binder.foreign.iter().try_for_each(|it| ownership::check(device.backend(), kernel, it))?;
        let foreign = !binder.foreign.is_empty();
        binder.buffers.extend(records);
        params.thread = self.kernel.thread();
        function.reserve_stack()?;

        let nanoseconds = self.deadline.and_then(|deadline| deadline.as_nanos().try_into().ok());
        let [workspace, mailbox] = self.device.workspace().addresses();
        let launch = Launch {
            workspace,
            mailbox,
            deadline_ns: nanoseconds.unwrap_or(u64::MAX),
            method: self.method_for(plan.blocks),
            must_trap: if function.counts_threads() { COUNTS_THREADS } else { 0 },
            timeline,
            annexes: self.annexes,
        };
        let params = Box::new(params);
        let ready =
            Ready { function, plan, launch, params, buffers: binder.buffers, owned: binder.owned };
        let tracked = binder.tracked.into_iter().map(|(_, tracked)| tracked).collect();
        Ok(Call::new(self.device.clone(), Work::launch(ready, foreign, tracked)))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device).finish_non_exhaustive()
    }
}

impl<P> fmt::Debug for Launcher<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Launcher").field(&self.kernel.name()).field(&self.request).finish()
    }
}
