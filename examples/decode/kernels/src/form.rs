//! What the kernel is compiled for.

use crate::{MOST_GATHERED, MOST_HIDDEN};
use core::fmt;

/// A card runs a kernel that is compiled for one of these, so that most of its bounds checks, divisions and loops are
/// gone. The simulator's kernel learns the same from its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    /// The model's [`Shape::sizes`](crate::Shape::sizes).
    pub sizes: [u32; 5],
    pub blocks: u32,
    /// Whether a slot of the pipeline holds a block's weights for a whole layer. If not, they stream in tiles.
    pub whole: bool,
}

/// The form of this build. The decoder gives cargo its name in `DECODE_FORM`.
pub(crate) const COMPILED: Option<Form> = match option_env!("DECODE_FORM") {
    Some(name) if cfg!(target_arch = "nvptx64") => Some(Form::named(name)),
    _ => None,
};

/// The elements of the residual,
pub(crate) const HIDDEN: usize = match COMPILED {
    Some(form) => form.sizes[0] as usize,
    None => MOST_HIDDEN,
};

/// and of the longest other vector that is gathered.
pub(crate) const GATHERED: usize = match COMPILED {
    Some(Form { sizes: [_, inner, heads, kv_heads, head_dim], .. }) => {
        let qkv = (heads + 2 * kv_heads) * head_dim;
        (if inner > qkv { inner } else { qkv }) as usize
    }
    None => MOST_GATHERED,
};

/// Its name, such as `576-1536-9-3-64-128-whole`.
impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sizes.iter().chain([&self.blocks]).try_for_each(|number| write!(f, "{number}-"))?;
        f.write_str(if self.whole { "whole" } else { "streamed" })
    }
}

impl Form {
    const fn named(name: &str) -> Self {
        let (mut numbers, mut count, mut rest) = ([0; 6], 0, name.as_bytes());
        while let ([first @ (b'0'..=b'9' | b'-'), after @ ..], 0..6) = (rest, count) {
            match first {
                b'-' => count += 1,
                digit => numbers[count] = 10 * numbers[count] + (*digit - b'0') as u32,
            }
            rest = after;
        }
        let whole = match (count, rest) {
            (6, b"whole") => true,
            (6, b"streamed") => false,
            _ => panic!("DECODE_FORM is not the name of a form"),
        };
        let [sizes @ .., blocks] = numbers;
        Self { sizes, blocks, whole }
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::Form;
    use std::string::ToString;

    #[test]
    fn a_name_gives_its_form_back() {
        for whole in [false, true] {
            let form = Form { sizes: [2048, 8192, 32, 8, 64], blocks: 114, whole };
            assert_eq!(Form::named(&form.to_string()), form);
        }
    }
}
