//! NumPy's `.npy` files.

mod header;
mod layout;

pub use header::MAGIC;
pub use layout::Layout;

use crate::input::Input;
use anyhow::{Context, Result, ensure};
use gridsync::f16;
use header::{Element, Header};
use npyz::{AutoSerialize, WriterBuilder};
use std::{
    fs::File,
    io::{self, BufReader, Read, Write},
};

/// Elements in the file's order. Narrow integers and booleans are widened, as in NumPy's `cumsum`.
pub enum Values {
    F16(Vec<f16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    I64(Vec<i64>),
    U64(Vec<u64>),
}

impl Values {
    pub fn into_f64(self) -> Vec<f64> {
        match self {
            Self::F16(values) => values.into_iter().map(f64::from).collect(),
            Self::F32(values) => values.into_iter().map(f64::from).collect(),
            Self::F64(values) => values,
            Self::I64(values) => values.into_iter().map(|value| value as f64).collect(),
            Self::U64(values) => values.into_iter().map(|value| value as f64).collect(),
        }
    }
}

/// A file of which only the header has been read.
pub struct ArrayFile {
    input: Input,
    stream: BufReader<File>,
    header: Header,
    /// Whether the elements are known to be there, which those of a pipe are not.
    complete: bool,
}

impl ArrayFile {
    pub fn open(input: &Input) -> Result<Self> {
        Self::new(input, BufReader::new(input.open()?))
    }

    /// `stream` is at the start of `input`.
    pub fn new(input: &Input, mut stream: BufReader<File>) -> Result<Self> {
        let open = || {
            let metadata = stream.get_ref().metadata()?;
            ensure!(!metadata.is_dir(), "it is a folder");
            let header = Header::read(&mut stream)?;
            let file = Self { input: input.clone(), stream, header, complete: metadata.is_file() };
            if file.complete {
                let available = metadata.len().saturating_sub(file.header.length);
                ensure!(available >= file.bytes(), file.truncated(available));
            }
            Ok(file)
        };
        open().with_context(|| input.cannot_read())
    }

    pub fn shape(&self) -> &[u64] {
        &self.header.layout.shape
    }

    pub fn elements(&self) -> usize {
        self.shape().iter().product::<u64>() as usize
    }

    pub fn read(mut self) -> Result<(Layout, Values)> {
        let values = self.values().with_context(|| self.input.cannot_read())?;
        Ok((self.header.layout, values))
    }

    fn bytes(&self) -> u64 {
        self.elements() as u64 * self.header.element.bytes()
    }

    fn truncated(&self, found: u64) -> String {
        format!(
            "the file is truncated: its header promises {} elements ({} bytes), and {found} bytes \
             follow it",
            self.elements(),
            self.bytes()
        )
    }

    fn values(&mut self) -> Result<Values> {
        macro_rules! read {
            ($type:ty => $kind:ident) => {
                Values::$kind(self.decode(|bytes| <$type>::from_le_bytes(bytes).into())?)
            };
        }
        Ok(match self.header.element {
            Element::Bool => Values::I64(self.decode(|[byte]: [u8; 1]| i64::from(byte != 0))?),
            Element::F16 => read!(f16 => F16),
            Element::F32 => read!(f32 => F32),
            Element::F64 => read!(f64 => F64),
            Element::I8 => read!(i8 => I64),
            Element::I16 => read!(i16 => I64),
            Element::I32 => read!(i32 => I64),
            Element::I64 => read!(i64 => I64),
            Element::U8 => read!(u8 => U64),
            Element::U16 => read!(u16 => U64),
            Element::U32 => read!(u32 => U64),
            Element::U64 => read!(u64 => U64),
        })
    }

    /// Reads elements of `N` bytes, and gives each to `convert` in little-endian order.
    fn decode<T, const N: usize>(&mut self, convert: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
        let (len, needed, big_endian) = (self.elements(), self.bytes(), self.header.big_endian);
        let mut values = Vec::with_capacity(if self.complete { len } else { 0 });
        let (mut chunk, mut done) = (Vec::new(), 0);
        while done < needed {
            let wanted = (needed - done).min(1 << 20);
            chunk.clear();
            let got = self.stream.by_ref().take(wanted).read_to_end(&mut chunk)? as u64;
            done += got;
            ensure!(got == wanted, self.truncated(done));
            values.extend(chunk.as_chunks::<N>().0.iter().map(|&(mut bytes)| {
                if big_endian {
                    bytes.reverse();
                }
                convert(bytes)
            }));
        }
        Ok(values)
    }
}

pub fn write<T: AutoSerialize + Copy>(
    to: &mut dyn Write,
    layout: &Layout,
    values: &[T],
) -> io::Result<()> {
    let options =
        npyz::WriteOptions::new().default_dtype().shape(&layout.shape).order(layout.order);
    let mut writer = options.writer(to).begin_nd()?;
    writer.extend(values.iter().copied())?;
    writer.finish()
}
