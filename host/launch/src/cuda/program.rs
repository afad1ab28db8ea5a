//! Modules and kernels on a card.

use super::{
    Lane,
    card::OnCard,
    driver::{self, Handle, LaunchAttribute, LaunchConfig, Outcome},
};
use crate::{
    Error, Ptx, Result,
    backend::{Function, Job, Program},
    listing::{self, Entry},
};
use cust::{function::FunctionAttribute, memory::CopyDestination, module::Module};
use gridsync_device::abi::PANIC_ADDRESSES;
use std::{borrow::Cow, collections::HashMap, env, ffi::c_void, iter, ptr, sync::Arc};

pub(super) struct CudaProgram {
    module: OnCard<Module>,
    entries: HashMap<&'static str, Entry>,
    lane: Arc<Lane>,
}

impl CudaProgram {
    pub(super) fn load(lane: &Arc<Lane>, ptx: &Ptx, panic_addresses: [u64; 2]) -> Result<Self> {
        let card = lane.card.info.architecture;
        let text = ptx.text(card).filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| Error::NoPtx { card, compiled: ptx.architectures() })?;
        let repeats = env::var_os("GRIDSYNC_RACECHECK").is_some_and(|value| value == "1");
        let code = if repeats { listing::with_repeats(text).into() } else { Cow::from(text) };
        let module = OnCard::make(&lane.card, || {
            let module = Module::from_ptx(code, &[]).to("load the PTX")?;
            // PTX from another compiler lacks it, and memcheck reports a search that fails.
            let declared = text.contains(&*PANIC_ADDRESSES.to_string_lossy());
            let variable = declared.then(|| module.get_global::<[u64; 2]>(PANIC_ADDRESSES));
            if let Some(Ok(mut variable)) = variable {
                variable.copy_from(&panic_addresses).to("load the PTX")?;
                super::memory::settle()?;
            }
            Ok(module)
        })?;
        Ok(Self { module, entries: listing::entries(text), lane: lane.clone() })
    }
}

impl Program for CudaProgram {
    fn function(
        self: Arc<Self>,
        name: &'static str,
        signature: Option<u32>,
    ) -> Result<Arc<dyn Function>> {
        let unknown = |reason| Error::UnknownKernel { kernel: name, reason };
        let Some(entry) = self.entries.get(name) else {
            return Err(unknown("the PTX has no such entry; is it that of the kernel's crate?"));
        };
        if signature.is_some() && signature != entry.signature {
            return Err(unknown("the PTX has one of that name, with other parameters"));
        }
        if entry.declares_late {
            return Err(Error::LateSharedArray { kernel: name });
        }
        let card = &self.lane.card;
        card.enter(|| {
            let function = self.module.get_function(name).to("load the kernel")?;
            let attribute = |which| function.get_attribute(which).to("describe the kernel");
            let max_threads = attribute(FunctionAttribute::MaxThreadsPerBlock)? as u32;
            let static_shared = attribute(FunctionAttribute::SharedMemorySizeBytes)? as usize;
            let handle: Handle = function.to_raw().cast();
            // Without this a block gets at most 48 KiB. It does not affect smaller launches.
            let (max_dynamic_shared, most) = (8, card.info.shared_per_block - static_shared);
            // SAFETY: the handle lives as long as the module.
            unsafe { driver::cuFuncSetAttribute(handle, max_dynamic_shared, most as i32) }
                .to("raise the kernel's shared memory limit")?;
            let (program, handle, must_trap) =
                (self.clone(), handle as usize, entry.counts_threads);
            Ok(Arc::new(CudaFunction { program, handle, max_threads, static_shared, must_trap })
                as _)
        })
    }
}

struct CudaFunction {
    program: Arc<CudaProgram>,
    /// Valid while the program is.
    handle: usize,
    max_threads: u32,
    static_shared: usize,
    must_trap: bool,
}

impl Function for CudaFunction {
    fn max_threads(&self) -> u32 {
        self.max_threads
    }

    fn static_shared(&self) -> usize {
        self.static_shared
    }

    fn must_trap(&self) -> bool {
        self.must_trap
    }

    fn resident_blocks(&self, threads: u32, dynamic_shared: usize, cluster: u32) -> Result<u32> {
        let (card, function) = (&self.program.lane.card, self.handle as Handle);
        let attribute = LaunchAttribute::cluster(cluster);
        let config = LaunchConfig {
            blocks: [cluster, 1, 1],
            threads: [threads, 1, 1],
            dynamic_shared: dynamic_shared as u32,
            stream: ptr::null_mut(),
            attributes: &attribute,
            attribute_count: 1,
        };
        card.enter(|| {
            let (mut each, mut clusters, action) = (0, i32::MAX, "find the kernel's occupancy");
            // SAFETY: each writes one `int`, and the configuration outlives the call.
            unsafe {
                let occupancy = driver::cuOccupancyMaxActiveBlocksPerMultiprocessor;
                occupancy(&mut each, function, threads as i32, dynamic_shared).to(action)?;
                if cluster > 1 {
                    driver::cuOccupancyMaxActiveClusters(&mut clusters, function, &config)
                        .to(action)?;
                }
            }
            Ok((each as u32 * card.info.multiprocessors)
                .min((clusters as u32).saturating_mul(cluster)))
        })
    }

    unsafe fn enqueue(&self, job: &Job<'_>) -> Result<()> {
        let (plan, lane) = (job.plan, &self.program.lane);
        let cooperative = plan.cooperative.then(LaunchAttribute::cooperative);
        let cluster = (plan.cluster > 1).then(|| LaunchAttribute::cluster(plan.cluster));
        let attributes: Vec<_> = cooperative.into_iter().chain(cluster).collect();
        let config = LaunchConfig {
            blocks: plan.blocks.0,
            threads: plan.threads.0,
            dynamic_shared: plan.dynamic_shared as u32,
            stream: job.recorder.unwrap_or(lane.stream()),
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        };
        let first: *const c_void = (&raw const job.launch).cast();
        let params: Vec<_> = iter::once(first).chain(job.params.pointers()).collect();
        lane.card.enter(|| {
            // SAFETY: the caller's contract. The driver copies the parameters before it returns.
            unsafe {
                driver::cuLaunchKernelEx(
                    &config,
                    self.handle as Handle,
                    params.as_ptr(),
                    ptr::null(),
                )
            }
            .to("launch the kernel")
        })
    }
}
