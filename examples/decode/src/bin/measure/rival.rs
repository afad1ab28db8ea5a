//! The decoder of `rivals/dependent.cu`.

use std::ffi::{CStr, c_char};
use std::path::Path;

use anyhow::{Context, Result, bail};
use decode::{Model, Settings, bf16};

/// The same as `Job` there.
#[repr(C)]
struct Job {
    /// `hidden`, `inner`, `layers`, `heads`, `kv_heads`, `head_dim`, `vocabulary`, `prompt_length` and `steps`.
    sizes: [u32; 9],
    epsilon: f32,
    frequencies: *const f32,
    tensors: *const *const bf16,
    prompt: *const u32,
    tokens: *mut u32,
    logits: *mut f32,
    microseconds: *mut f32,
}

/// A greedy answer, and how long it took.
pub struct Timed {
    pub tokens: Vec<u32>,
    /// Those from which the last token was chosen.
    pub logits: Vec<f32>,
    /// For each token after the first.
    pub microseconds: f64,
}

/// Makes the token after the prompt, and times `steps` more.
///
/// # Safety
/// `library` was compiled from `rivals/dependent.cu`, and the model's tensors have the shapes of its config.
pub unsafe fn run(library: &Path, model: &Model, prompt: &[u32], steps: usize) -> Result<Timed> {
    let c = &model.config;
    Settings::greedy(steps).room(c, prompt, prompt.len() + steps)?;
    let frequencies = c.frequencies();
    let tied_head = model.head.is_none().then_some(model.output());
    let tensors: Vec<_> = model.tensors().chain(tied_head).map(<[_]>::as_ptr).collect();
    let (mut tokens, mut logits, mut microseconds) =
        (vec![0; steps + 1], vec![0.0; c.vocabulary], 0.0);
    let sizes = [
        c.hidden,
        c.intermediate,
        c.layers,
        c.heads,
        c.kv_heads,
        c.head_dim,
        c.vocabulary,
        prompt.len(),
        steps,
    ];
    let job = Job {
        sizes: sizes.map(|size| size as u32),
        epsilon: c.norm_epsilon,
        frequencies: frequencies.as_ptr(),
        tensors: tensors.as_ptr(),
        prompt: prompt.as_ptr(),
        tokens: tokens.as_mut_ptr(),
        logits: logits.as_mut_ptr(),
        microseconds: &raw mut microseconds,
    };
    // SAFETY: the caller vouches for the library, whose function has this type. The job's arrays have the lengths that
    // its sizes imply, and outlive the call. A message ends with a zero, and lasts until the next call.
    unsafe {
        let library = libloading::Library::new(std::path::absolute(library)?)
            .context("cannot load the rival")?;
        // The CUDA runtime inside it cleans up when the program ends, so it stays loaded.
        let library = Box::leak(Box::new(library));
        let failure =
            library.get::<unsafe extern "C" fn(&Job) -> *const c_char>(b"decode_dependent")?(&job);
        if !failure.is_null() {
            bail!("the rival failed: {}", CStr::from_ptr(failure).to_string_lossy());
        }
    }
    Ok(Timed { tokens, logits, microseconds: microseconds.into() })
}
