//! What the names of the input and the output say.

use crate::folder::{Folder, bytes, npy};
use gridsync::{f16, sparse::Matrix};
use std::fs;

/// What a line of the shell's leaves in the file `name`.
fn text(folder: &Folder, line: &str, name: &str) -> String {
    let output = folder.shell(&format!("{line} -o {name}"));
    assert!(output.status.success(), "{output:?}");
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn a_matrix_is_written_as_its_name_says_from_either_order() {
    for (fortran, values) in [(false, [1, 2, 3, 4, 5, 9]), (true, [1, 4, 2, 5, 3, 9])] {
        let folder = Folder::with(&npy("'|u1'", fortran, "(2, 3)", &values));
        let centred = |name| text(&folder, "gridsync center in.npy", name);
        assert_eq!(centred("y.csv"), "-3.0,-2.0,-1.0\n0.0,1.0,5.0\n");
        assert_eq!(centred("Y.TSV"), "-3.0\t-2.0\t-1.0\n0.0\t1.0\t5.0\n");
        assert_eq!(centred("y.txt"), "-3.0 -2.0 -1.0\n0.0 1.0 5.0\n");
        assert_eq!(
            centred("y.mtx"),
            "%%MatrixMarket matrix array real general\n2 3\n-3.0\n0.0\n-2.0\n1.0\n-1.0\n5.0\n"
        );
        assert!(folder.shell("ln -s y.csv latest").status.success());
        assert_eq!(centred("latest"), centred("y.csv"));
    }
}

#[test]
fn text_loses_no_digit_of_any_type() {
    let tenth = f16::from_f32(0.1);
    for (descr, data, field, value) in [
        ("'<f8'", bytes(&[0.1 + 0.2], f64::to_le_bytes), "real", "0.30000000000000004"),
        ("'<f4'", bytes(&[1e-30], f32::to_le_bytes), "real", "1e-30"),
        ("'<f2'", bytes(&[tenth], f16::to_le_bytes), "real", "0.099975586"),
        ("'<i8'", bytes(&[i64::MIN], i64::to_le_bytes), "integer", "-9223372036854775808"),
        ("'<u8'", bytes(&[u64::MAX], u64::to_le_bytes), "unsigned-integer", "18446744073709551615"),
    ] {
        let folder = Folder::with(&npy(descr, false, "(1, 1, 1)", &data));
        assert_eq!(
            text(&folder, "gridsync cumsum in.npy", "y.mtx"),
            format!("%%MatrixMarket matrix array {field} general\n1 1\n{value}\n")
        );
    }
}

#[test]
fn what_a_name_asks_and_cannot_be_written_is_refused() {
    let folder = Folder::with(&npy("'|u1'", false, "(1, 1, 2)", &[1, 2]));
    for (name, cause) in [
        ("y.csv", "the result has the shape [1, 1, 2]"),
        ("y.mtx", "the result has the shape [1, 1, 2]"),
        ("y.npz", "`.npz` is not a format"),
        ("y.mtx.gz", "`.gz` is not a format"),
        ("y.json", "`.json` is not a format"),
    ] {
        folder.assert_refuses(
            &format!("center in.npy -o {name}"),
            &format!("cannot write {name}: {cause}"),
        );
        assert!(!folder.path(name).exists());
    }
}

#[test]
fn a_dash_is_standard_input() {
    let folder = Folder::with(&npy("'|u1'", false, "(2,)", &[2, 8]));
    let matrix = "%%MatrixMarket matrix array real general\n2 2\n2\n0\n0\n2\n";
    fs::write(folder.path("a.mtx"), matrix).unwrap();
    for (line, expected) in [
        ("gridsync cumsum in.npy -o - | gridsync center -", "-4.0\n4.0\n"),
        ("(echo title; cat in.npy) >log; exec <log; read -r title; gridsync cumsum -", "2\n10\n"),
        ("gzip <a.mtx | gridsync solve - --rhs in.npy", "1.0\n4.0\n"),
        ("cat in.npy | gridsync solve a.mtx --rhs -", "1.0\n4.0\n"),
    ] {
        assert_eq!(text(&folder, line, "y.csv"), expected, "{line}");
    }
    text(&folder, "<a.mtx gridsync solve - --rhs in.npy", "x.mtx");
    let x = Matrix::read_market(folder.path("x.mtx")).unwrap();
    assert_eq!(x.entries().collect::<Vec<_>>(), [(0, 0, 1.0), (1, 0, 4.0)]);

    folder.assert_refuses("center - -o out.npy", "cannot read standard input: the file is empty");
    folder.assert_refuses("solve - --rhs - -o out.npy", "cannot both be standard input");
    let output = folder.shell("gridsync solve - -o a.mtx <a.mtx");
    assert!(String::from_utf8_lossy(&output.stderr).contains("would be lost"), "{output:?}");
}
