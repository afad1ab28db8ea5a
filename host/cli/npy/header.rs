//! The header of a `.npy` file. `npyz` reads only the spellings that today's NumPy writes, and NumPy itself
//! reads more: those of Python 2, and of other languages' writers.

use super::layout::Layout;
use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, Order, TypeStr};
use py_literal::Value;
use std::io::Read;

/// How every file begins.
pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy refuses headers over 10,000 bytes by default. The parser recurses, so the limit matters.
const LONGEST: usize = 10_000;

/// NumPy's names on 64-bit Linux for each type of element, less the byte order. `npyz` knows the first.
const SPELLINGS: [&str; 12] = [
    "b1 ? bool",
    "f2 e float16 half",
    "f4 f float32 single",
    "f8 d float64 double float",
    "i1 b int8 byte",
    "i2 h int16 short",
    "i4 i int32 intc",
    "i8 l q int64 int long longlong",
    "u1 B uint8 ubyte",
    "u2 H uint16 ushort",
    "u4 I uint32 uintc",
    "u8 L Q uint64 uint ulong ulonglong",
];

/// The type that NumPy would take `descr` for, if it is one of those.
fn element(descr: &str) -> Option<TypeStr> {
    let name = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
    let names = SPELLINGS.iter().find(|names| names.split(' ').any(|it| it == name))?;
    let native = Endianness::of_machine().to_str();
    let order = if descr.starts_with(['<', '>']) { &descr[..1] } else { native };
    format!("{order}{}", &names[..2]).parse().ok()
}

pub(super) struct Header {
    /// The number of its elements, times 16, fits in a `u64`.
    pub(super) layout: Layout,
    pub(super) element: TypeStr,
    /// In the file, in bytes.
    pub(super) length: u64,
}

impl Header {
    pub(super) fn read(stream: &mut impl Read) -> Result<Self> {
        let (text, length) = read_text(stream)?;
        // More would be a record type, and nested brackets take the parser exponential time.
        ensure!(
            text.matches(['[', '(', '{']).count() <= 2,
            "its elements are records or times; only arrays of numbers are supported"
        );
        let invalid = || format!("its header is not valid: {:.200}", text.trim());
        let (descr, layout) = parse(&text).with_context(invalid)?;
        ensure!(
            layout
                .shape
                .iter()
                .try_fold(16u64, |n, &extent| n.checked_mul(extent.max(1)))
                .is_some(),
            "its header promises more than any file holds: shape {:.100}",
            format!("{:?}", layout.shape)
        );
        let element = element(&descr).with_context(|| {
            format!(
                "its elements are {descr:?}; float16, float32, float64, integers and booleans are \
                 supported"
            )
        })?;
        Ok(Self { layout, element, length })
    }
}

/// The header's Python dictionary, and the number of bytes read.
fn read_text(stream: &mut impl Read) -> Result<(String, u64)> {
    let mut bytes = Vec::new();
    let mut more = |bytes: &mut Vec<u8>, count: usize| {
        stream.by_ref().take(count as u64).read_to_end(bytes).map(|got| got == count)
    };
    let truncated = "the file is truncated: it ends inside its header";
    let whole = more(&mut bytes, 8)?;
    ensure!(!bytes.is_empty(), "the file is empty");
    if bytes.iter().zip(MAGIC).any(|(a, b)| a != b) {
        more(&mut bytes, 512)?;
        match infer::get(&bytes).map(|format| format.extension()) {
            Some("zip") => bail!("it is a zip or .npz archive; save one array with numpy.save"),
            Some(other) => bail!("it is a .{other} file, not .npy; unpack or convert it first"),
            None => bail!("it is not a .npy file"),
        }
    }
    ensure!(whole, truncated);
    ensure!(matches!(bytes[6], 1..=3), "its .npy version, {}.{}, is unknown", bytes[6], bytes[7]);
    let width = if bytes[6] == 1 { 2 } else { 4 };
    ensure!(more(&mut bytes, width)?, truncated);
    let len = bytes[8..].iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
    ensure!(len <= LONGEST, "its header claims {len} bytes, which is more than NumPy reads");
    ensure!(more(&mut bytes, len)?, truncated);
    // Its last byte is a line feed. If that has been pushed out, so has every element.
    ensure!(
        !bytes.ends_with(b"\r"),
        "its line ends were changed, as in a copy in text mode; copy it again"
    );
    Ok((String::from_utf8_lossy(&bytes[8 + width..]).into_owned(), bytes.len() as u64))
}

/// The type of the elements, and their layout.
fn parse(text: &str) -> Option<(String, Layout)> {
    let dictionary: Value = without_python_2(text.trim()).parse().ok()?;
    let entries = dictionary.as_dict()?;
    let get = |name| {
        let is_it = |(key, _): &&(Value, Value)| key.as_string().is_some_and(|key| key == name);
        entries.iter().rfind(is_it).map(|(_, value)| value)
    };
    let extents = get("shape").and_then(|shape| shape.as_tuple().or(shape.as_list()))?.iter();
    let shape =
        extents.map(|extent| extent.as_integer()?.try_into().ok()).collect::<Option<_>>()?;
    let order = if get("fortran_order")?.as_boolean()? { Order::Fortran } else { Order::C };
    Some((get("descr")?.as_string()?.clone(), Layout { shape, order }))
}

/// Outside quotes, drops the `L` that Python 2 wrote after a long integer, and its `u` before a string.
fn without_python_2(text: &str) -> String {
    let outside = |part: &str| {
        let part = part.strip_suffix('u').unwrap_or(part);
        part.replace("L,", ",").replace("L)", ")")
    };
    let parts = text.split('\'').enumerate();
    let parts = parts.map(|(index, part)| if index % 2 == 0 { outside(part) } else { part.into() });
    parts.collect::<Vec<_>>().join("'")
}
