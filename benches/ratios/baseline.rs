//! The CUDA C++ baselines, from the library that `./x bench` compiles.

use anyhow::{Context, Result};
use libloading::Library;

/// The `Request` of `baselines/common.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub size: i64,
    pub blocks: u32,
    pub threads: u32,
    pub variant: u32,
    pub rounds: u32,
}

const NO_SUCH_VARIANT: f32 = -1.0;

pub struct Baselines(Library);

impl Baselines {
    pub fn open() -> Result<Self> {
        let path = std::env::var_os("GRIDSYNC_BASELINES");
        let path =
            path.context("GRIDSYNC_BASELINES is not set: run `./x bench`, which builds them")?;
        // SAFETY: the project's own library, whose initialisers only register its kernels.
        Ok(Self(unsafe { Library::new(path) }?))
    }

    /// The fastest variant of the baseline `name`, as a function that gives microseconds a round.
    pub fn fastest(
        &self,
        name: &str,
        request: Request,
    ) -> Result<impl Fn() -> Result<f64> + use<'_>> {
        // SAFETY: every baseline has this signature, and checks the request for itself.
        let run = unsafe { self.0.get::<extern "C" fn(Request) -> f32>(name.as_bytes()) }?;
        let best_of_three = |variant| {
            [(); 3]
                .map(|()| run(Request { variant, ..request }))
                .into_iter()
                .fold(f32::MAX, f32::min)
        };
        let times = (0..).map(|variant| (variant, best_of_three(variant)));
        let suited =
            times.take_while(|&(_, time)| time != NO_SUCH_VARIANT).filter(|&(_, time)| time > 0.0);
        let (variant, _) =
            suited.min_by(|a, b| a.1.total_cmp(&b.1)).context("no variant suits this card")?;
        Ok(move || Ok(f64::from(run(Request { variant, ..request })) / f64::from(request.rounds)))
    }
}
