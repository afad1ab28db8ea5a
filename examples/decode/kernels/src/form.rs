//! What the kernel is compiled for.

use crate::{MOST_PASSES, MOST_WORKERS, tile::TILE};
use core::fmt;
use gridsync_device::Block;

/// A card runs a kernel that is compiled for one of these, so that most of its bounds checks, divisions and loops are
/// gone. The simulator's kernel learns the same from its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The model's [`Shape::sizes`](crate::Shape::sizes).
    pub sizes: [u32; 4],
    pub blocks: u32,
    /// The warps of a block, less its producer.
    pub workers: u32,
    /// In a block's pipeline.
    pub slots: u32,
}

/// The form of this build. The decoder gives cargo its name in `DECODE_FORM`.
pub(crate) const COMPILED: Option<Form> = match option_env!("DECODE_FORM") {
    Some(name) if cfg!(target_arch = "nvptx64") => Some(Form::named(name)),
    _ => None,
};

/// The jobs that a crew multiplies between two barriers, at most.
pub(crate) const BATCH: u32 = 3;

/// The slots of a kernel that is compiled for no form.
pub const SIMULATED_SLOTS: u32 = 2;

/// The form that the arrays have room for.
const ROOM: Form = match COMPILED {
    Some(form) => form,
    None => Form {
        sizes: [64 * MOST_PASSES * MOST_WORKERS, 0, 0, 0],
        blocks: 0,
        workers: MOST_WORKERS,
        slots: SIMULATED_SLOTS,
    },
};
pub(crate) const THREADS: u32 = ROOM.threads();
pub(crate) const WORKERS: usize = ROOM.workers as usize;
pub(crate) const PASSES: usize = ROOM.passes() as usize;
pub(crate) const SLOTS: usize = ROOM.slots as usize;

/// Those of a block in this launch.
pub(crate) fn workers(block: Block) -> u32 {
    COMPILED.map_or(block.threads() / 32 - 1, |form| form.workers)
}

/// Its name, such as `576-1536-9-3-132-9-5`.
impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sizes.iter().try_for_each(|size| write!(f, "{size}-"))?;
        write!(f, "{}-{}-{}", self.blocks, self.workers, self.slots)
    }
}

impl Form {
    /// Of a block.
    pub const fn threads(self) -> u32 {
        32 * (1 + self.workers)
    }

    /// The most strips that a worker has.
    pub const fn passes(self) -> u32 {
        self.sizes[0].div_ceil(64 * self.workers)
    }

    /// A slot has a tile for each worker.
    pub const fn slot_bytes(self) -> usize {
        16 * TILE * self.workers as usize
    }

    /// The most shared memory that a block has beside its slots: the kernel's arrays, and 3 KiB for the library's.
    pub const fn array_bytes(self) -> usize {
        (self.workers * (256 * self.passes() + 128 + 512 * BATCH) + 3072) as usize
    }

    const fn named(name: &str) -> Self {
        let (mut numbers, mut count, mut rest) = ([0; 7], 0, name.as_bytes());
        while let [first, after @ ..] = rest {
            match first {
                b'-' => count += 1,
                b'0'..=b'9' => numbers[count] = 10 * numbers[count] + (*first - b'0') as u32,
                _ => panic!("DECODE_FORM is not the name of a form"),
            }
            rest = after;
        }
        let [sizes @ .., blocks, workers, slots] = numbers;
        Self { sizes, blocks, workers, slots }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::Form;
    use std::string::ToString;

    #[test]
    fn a_name_gives_its_form_back() {
        let form = Form { sizes: [2048, 8192, 32, 8], blocks: 114, workers: 10, slots: 6 };
        assert_eq!(Form::named(&form.to_string()), form);
    }
}
