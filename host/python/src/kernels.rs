//! The caller's own kernels on a card, known by their PTX and their description alone.

use crate::{lanes, waiting::detached};
use gridsync_bridge::{Shape, Slot, buffers};
use gridsync_device::{__entry::BufferUse, Kernel};
use gridsync_launch::{Ptx, Untyped, foreign::Context};
use pyo3::{exceptions::PyValueError, prelude::*};
use std::ffi::c_void;

/// The driver takes 4 KiB of parameters, among them the launcher's own.
const ROOM: usize = 4096 - size_of::<gridsync_device::Launch>();

/// The blocks, threads, cluster, dynamic shared memory and deadline of a [`Shape`].
pub(crate) type Settings = ([u32; 3], [u32; 3], u32, usize, f64);

pub(crate) fn shape((blocks, threads, cluster, dynamic_shared, deadline): Settings) -> Shape {
    Shape { blocks, threads, cluster, dynamic_shared, deadline }
}

/// The bytes of any kernel's parameters, and where each starts.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Values {
    bytes: [u8; ROOM],
    starts: &'static [usize],
}

impl Values {
    fn pointers(&self) -> Vec<*const c_void> {
        self.starts.iter().map(|&start| self.bytes[start..].as_ptr().cast()).collect()
    }
}

/// The PTX of a built crate. It is kept for good, as a graph may still run it.
#[pyclass(frozen, module = "gridsync._native")]
pub(crate) struct Code(&'static Ptx);

#[pymethods]
impl Code {
    #[new]
    fn new(texts: Vec<String>) -> Self {
        let texts: Vec<&str> = texts.into_iter().map(|text| &*text.leak()).collect();
        // SAFETY: it is looked up only by the description that was built with it.
        Self(Box::leak(Box::new(unsafe { Ptx::new(texts.leak()) })))
    }
}

/// One kernel of a [`Code`].
#[pyclass(frozen, module = "gridsync._native")]
pub(crate) struct Entry {
    ptx: &'static Ptx,
    kernel: Kernel<Values>,
    starts: &'static [usize],
    slots: Vec<Slot>,
}

#[pymethods]
impl Entry {
    /// `facts` are its signature, most and default threads, whether it is cooperative, and its oldest
    /// architecture. Each of `buffers` is an argument's position, an offset, whether it is written, and an
    /// element's size and alignment.
    #[new]
    fn new(
        code: &Code,
        name: String,
        facts: (u32, u32, Option<u32>, bool, u32),
        starts: Vec<usize>,
        buffers: Vec<(usize, usize, bool, usize, usize)>,
    ) -> Self {
        let (signature, most, threads, cooperative, min_arch) = facts;
        let slot = |(argument, offset, written, size, align)| {
            let usage = if written { BufferUse::Global } else { BufferUse::Input };
            Slot { name: "_", argument, offset, usage, size, align }
        };
        let thread = |_, _| unreachable!("the crate's own library simulates it");
        // SAFETY: `#[kernel]` gave these facts, and loading checks the signature against the PTX.
        let kernel = unsafe {
            Kernel::generated(
                name.leak(),
                &[],
                (most, threads),
                cooperative,
                min_arch,
                signature,
                thread,
            )
        };
        let slots = buffers.into_iter().map(slot).collect();
        Self { ptx: code.0, kernel, starts: starts.leak(), slots }
    }

    /// Launches it with the bytes of its tuple of parameters.
    fn launch(
        &self,
        py: Python<'_>,
        values: &[u8],
        settings: Settings,
        place: (u32, usize),
        free: u32,
        wait: bool,
    ) -> PyResult<()> {
        let mut all = Values { bytes: [0; ROOM], starts: self.starts };
        let refused = || PyValueError::new_err(format!("parameters take at most {ROOM} bytes"));
        all.bytes.get_mut(..values.len()).ok_or_else(refused)?.copy_from_slice(values);
        // SAFETY: the module's contract, and the slots are all the kernel's buffers.
        detached(py, |signals| unsafe {
            lanes::launch(
                Context::enter(place.0)?.stream(place.1 as _)?,
                wait,
                signals,
                |kit, run| {
                    let launcher =
                        shape(settings).apply(kit.module(self.ptx, free)?.kernel(self.kernel)?);
                    let arguments =
                        Untyped::new(all, Values::pointers, buffers(&self.slots, values));
                    Ok(run(launcher.call(arguments)?)?)
                },
            )
        })
    }
}
