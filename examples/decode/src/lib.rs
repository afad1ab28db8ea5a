//! Batch-1 decoding of a Llama-family language model, in one kernel.

mod compiled;
mod config;
mod decoder;
mod files;
mod fit;
#[cfg(feature = "hub")]
mod hub;
mod model;
mod packing;
mod reference;
mod settings;
mod sources;
mod speed;
#[cfg(feature = "text")]
mod text;
mod weights;

pub use compiled::compile;
pub use config::{Config, RopeScaling};
pub use decoder::Decoder;
pub use files::Files;
pub use fit::{Limits, shape};
pub use half::bf16;
pub use model::{Layer, Model};
pub use reference::Reference;
pub use settings::Settings;
pub use speed::Speed;
#[cfg(feature = "text")]
pub use text::{Answer, Text};
