//! NumPy's `.npy` files.

mod header;
mod layout;

pub use header::MAGIC;
pub use layout::Layout;

use crate::input::Input;
use anyhow::{Context, Result, ensure};
use gridsync::f16;
use header::Header;
use npyz::{AutoSerialize, DType, Deserialize, TypeChar, TypeRead, WriterBuilder};
use std::{
    convert::identity,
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
        self.elements() as u64 * self.header.element.size_field()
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
        use TypeChar::{Bool, Float, Int};
        Ok(match (self.header.element.type_char(), self.header.element.size_field()) {
            (Bool, _) => {
                // NumPy takes any byte but zero for true, and `npyz` only 1.
                self.header.element = "|u1".parse()?;
                Values::I64(self.decode(|byte: u8| i64::from(byte != 0))?)
            }
            (Float, 2) => Values::F16(self.decode(identity)?),
            (Float, 4) => Values::F32(self.decode(identity)?),
            (Float, _) => Values::F64(self.decode(identity)?),
            (Int, 1) => Values::I64(self.decode::<i8, _>(i64::from)?),
            (Int, 2) => Values::I64(self.decode::<i16, _>(i64::from)?),
            (Int, 4) => Values::I64(self.decode::<i32, _>(i64::from)?),
            (Int, _) => Values::I64(self.decode(identity)?),
            (_, 1) => Values::U64(self.decode::<u8, _>(u64::from)?),
            (_, 2) => Values::U64(self.decode::<u16, _>(u64::from)?),
            (_, 4) => Values::U64(self.decode::<u32, _>(u64::from)?),
            (_, _) => Values::U64(self.decode(identity)?),
        })
    }

    /// Reads elements of type `S` in pieces, as a pipe may hold far fewer than its header promises.
    fn decode<S: Deserialize, T>(&mut self, convert: impl Fn(S) -> T) -> Result<Vec<T>> {
        let (len, needed) = (self.elements(), self.bytes());
        let reader = S::reader(&DType::Plain(self.header.element.clone()))?;
        let mut values = Vec::with_capacity(if self.complete { len } else { 0 });
        let (mut chunk, mut done) = (Vec::new(), 0);
        while done < needed {
            let wanted = (needed - done).min(1 << 20);
            chunk.clear();
            let got = self.stream.by_ref().take(wanted).read_to_end(&mut chunk)? as u64;
            done += got;
            ensure!(got == wanted, self.truncated(done));
            for bytes in chunk.chunks_exact(size_of::<S>()) {
                values.push(convert(reader.read_one(bytes)?));
            }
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
