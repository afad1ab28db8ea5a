use super::*;
use flate2::{Compression, write::GzEncoder};
use std::io::Write;

fn read_bytes(bytes: &[u8]) -> Result<Matrix, ReadError> {
    MarketFile::new(bytes, Some(bytes.len() as u64))?.read()
}

fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn dense<const R: usize, const C: usize>(rows: [[i32; C]; R]) -> Matrix {
    let entries = (0..R * C).map(|i| (i / C, i % C, f64::from(rows[i / C][i % C])));
    Matrix::from_entries(R, C, entries).unwrap()
}

#[test]
fn every_form_is_read_however_it_was_saved() {
    for (text, expected) in [
        (
            "coordinate real general\n2 3 3\n1 3 5.\n2 1 -2e0\n1 3 +.1D1",
            dense([[0, 0, 6], [-2, 0, 0]]),
        ),
        ("coordinate integer symmetric\n2 2 2\n1 1 4\n2 1 -1\n", dense([[4, -1], [-1, 0]])),
        ("coordinate real symmetric\n2 2 1\n1 2 3 % upper\n", dense([[0, 3], [3, 0]])),
        (
            "coordinate real symmetric\n3 3 3\n1 2 3\n3 1 4\n2 1 0\n",
            dense([[0, 3, 4], [3, 0, 0], [4, 0, 0]]),
        ),
        ("coordinate pattern symmetric\n2 2 2\n2 1\n2 2\n", dense([[0, 1], [1, 1]])),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 7\n", dense([[0, -7], [7, 0]])),
        ("coordinate real general\n2 2 0\n", dense([[0, 0], [0, 0]])),
        ("array real general\n2 3\n1\n2\n3\n4 0 6\n", dense([[1, 3, 0], [2, 4, 6]])),
        ("array integer symmetric\n2 2\n1\n2\n3\n", dense([[1, 2], [2, 3]])),
        ("array unsigned-integer general\n%\n1 2\n1\n3\n", dense([[1, 3]])),
        ("coordinate unsigned-integer general\n1 2 1\n1 2 3\n", dense([[0, 3]])),
        ("array real skew-symmetric\n3 3\n1\n2\n3\n", dense([[0, -1, -2], [1, 0, -3], [2, 3, 0]])),
    ] {
        let text = format!("%%MatrixMarket matrix {text}");
        let (before, after) = text.split_once('\n').unwrap();
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
        };
        for bytes in [
            utf16(u16::to_le_bytes),
            gzip(utf16(u16::to_be_bytes)),
            text.clone().into_bytes(),
            gzip(&text),
            text.to_uppercase().replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{}", text.replace('\n', " \n\n % note\n\t").replace(' ', " \t"))
                .into_bytes(),
            [before.as_bytes(), b"\n% caf\xe9\n", after.as_bytes()].concat(),
            // A tar archive has `ustar` at byte 257.
            format!("{:%<256}mustard\n{after}", format!("{before}\n")).into_bytes(),
        ] {
            assert_eq!(read_bytes(&bytes).unwrap(), expected, "{text}");
        }
    }
}

#[test]
fn a_bad_file_gets_its_line_and_cause() {
    for (text, expected) in [
        ("coordinate complex general\n1 1 0\n", "line 1: the field is `complex`"),
        ("array pattern general\n1 1\n", "line 1: the field is `pattern`"),
        ("array real general\r1 1\r1\r", "line 1: its lines end in a carriage return"),
        ("coordinate real\n1 1 0\n", "line 1: the symmetry is ``"),
        ("coordinate real general\n% only\n", "line 2: the file ends before"),
        ("coordinate real general\n\n2 -2 1\n", "line 3: expected the numbers"),
        ("coordinate real symmetric\n2 3 0\n", "line 2: a matrix with symmetry is square"),
        ("coordinate real general\n2 2 1\n0 1 1\n", "line 3: the row is `0`"),
        ("coordinate real general\n2 2 1\n1 3 1\n", "line 3: the column is `3`"),
        ("coordinate real general\n2 2 1\n1 1\n", "line 3: expected a row, a column and a value"),
        ("coordinate real general\n2 2 1\n1 1 1,5\n", "line 3: `1,5` is not a number"),
        ("coordinate real general\n2 2 1\n1 1 NaN\n", "line 3: the value `NaN` is not finite"),
        ("coordinate real general\n2 2 2\n1 1 1\n", "line 3: the file ends after 1 of the 2"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more entries"),
        (
            "coordinate real skew-symmetric\n2 2 1\n1 1 1\n",
            "line 3: a skew-symmetric matrix has zeros",
        ),
        ("coordinate real general\n1 1 2\n1 1 1e308\n1 1 1e308\n", "is not finite"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "listed both (2, 1) and (1, 2)"),
        ("coordinate real skew-symmetric\n2 2 2\n2 1 1\n1 2 -1\n", "listed both (2, 1) and (1, 2)"),
        ("array real general\n1 1\n1\n2\n", "line 4: there are more entries"),
        ("coordinate real general\n9 9 99999999999999\n", "more than the file holds"),
        ("array real general\n4000000000 4000000000\n", "more than the file holds"),
        ("coordinate real general\n99999999999 1 0\n", "line 2: 99999999999 × 1 is too large"),
    ] {
        let error = read_bytes(format!("%%MatrixMarket matrix {text}").as_bytes()).unwrap_err();
        assert!(error.to_string().contains(expected), "{text}: {error}");
    }
    let huge = "%%MatrixMarket matrix coordinate real general\n9 9 99999999999999\n";
    let whole = gzip("%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1\n");
    let tar = format!("{:\0<257}{:\0<255}{huge}", "a/a.mtx", "ustar");
    for (outcome, expected) in [
        (read_bytes(&gzip(&tar)), "it is a .tar.gz file"),
        (read_bytes(tar.as_bytes()), "it is a .tar file"),
        (read_bytes(&gzip(&whole)), "it is a .gz.gz file"),
        (read_bytes(b"BZh91AY&SY\r\x01"), "it is a .bz2 file"),
        (read_bytes(b"\xfd7zXZ\0\0"), "it is a .xz file"),
        (read_bytes(b"PK\x03\x04 and so on"), "it is a .zip file"),
        (read_bytes(b"%\0%\0M\0"), "UTF-16 with a byte-order mark"),
        (read_bytes(b""), "is empty"),
        (read_bytes(b"1,2\n"), "not a Matrix Market file"),
        (read_bytes(&gzip(huge)), "more than the file holds"),
        (MarketFile::from_stream(huge.as_bytes()).and_then(MarketFile::read), "of memory"),
        (read_bytes(&whole[..whole.len() - 6]), "end of file"),
    ] {
        assert!(
            outcome.as_ref().is_err_and(|error| error.to_string().contains(expected)),
            "{outcome:?}"
        );
    }
}
