//! The commands on arrays, and their files.

use crate::folder::{Folder, bytes, npy};
use gridsync::f16;

#[test]
fn shape_and_order_are_kept_in_either_byte_order() {
    let values = [1.0f32, 2.0, 3.0, 4.0, 5.0, 9.0];
    let centred = vec![-3.0f32, -2.0, -1.0, 0.0, 1.0, 5.0];
    let little = Folder::with(&npy("'<f4'", false, "(2, 3)", &bytes(&values, f32::to_le_bytes)));
    assert_eq!(little.result("center"), (vec![2, 3], npyz::Order::C, centred.clone()));
    let big = Folder::with(&npy("'>f4'", true, "(3, 1, 2)", &bytes(&values, f32::to_be_bytes)));
    assert_eq!(big.result("center"), (vec![3, 1, 2], npyz::Order::Fortran, centred));
}

#[test]
fn float16_stays_float16() {
    let halves = |values: [f32; 4]| values.map(f16::from_f32).to_vec();
    let data = bytes(&halves([1.0, 1.0, 2.0, 8.0]), f16::to_be_bytes);
    let folder = Folder::with(&npy("'>f2'", false, "(2, 2)", &data));
    for (command, expected) in [
        ("center", [-2.0, -2.0, -1.0, 5.0]),
        ("cumsum", [1.0, 2.0, 4.0, 12.0]),
        ("softmax", [0.5, 0.5, 0.002_472_623, 0.997_527_4]),
        ("rescale --iterations 1", [0.59375, 0.59375, 0.6875, 1.25]),
    ] {
        assert_eq!(folder.result::<f16>(command).2, halves(expected), "{command}");
    }
}

#[test]
fn integers_and_booleans_become_f64() {
    for (descr, data, expected) in [
        ("'|i1'", vec![255, 2], 1.5),
        ("'|u1'", vec![0, 255], 127.5),
        ("'|b1'", vec![0, 1], 0.5),
        ("'?'", vec![0, 7], 0.5),
        ("'>i2'", bytes(&[-300i16, 1], i16::to_be_bytes), 150.5),
        ("'<u4'", bytes(&[0, u32::MAX], u32::to_le_bytes), f64::from(u32::MAX) / 2.0),
        ("'<i8'", bytes(&[-1i64 << 40, 0], i64::to_le_bytes), (1u64 << 39) as f64),
    ] {
        assert_eq!(
            Folder::with(&npy(descr, false, "(2,)", &data)).result::<f64>("center").2,
            [-expected, expected]
        );
    }
}

#[test]
fn every_spelling_that_numpy_reads_is_read() {
    let floats = bytes(&[1.0, 2.0, 6.0], f64::to_ne_bytes);
    for (descr, shape, data) in [
        ("'<f8'", "(3L,)", &floats),
        ("u'<f8'", "(1L, 3L)", &floats),
        ("'=f8'", "(3,)", &floats),
        ("'|f8'", "(3,)", &floats),
        ("\"f8\"", "( 3 , )", &floats),
        ("'float64'", "(3,)", &floats),
        ("'>d'", "(3,)", &bytes(&[1.0, 2.0, 6.0], f64::to_be_bytes)),
        ("'L'", "(3L,)", &bytes(&[1, 2, 6], u64::to_ne_bytes)),
        ("'<u1'", "(3,)", &vec![1, 2, 6]),
    ] {
        let centred = Folder::with(&npy(descr, false, shape, data)).result::<f64>("center").2;
        assert_eq!(centred, [-2.0, -1.0, 3.0], "{descr} {shape}");
    }
}

/// The elements never come, so a command that waited for them would report a truncated file.
#[test]
fn an_array_too_large_to_simulate_is_refused_from_its_header() {
    for (command, len) in [("center", 1 << 26), ("softmax", 1 << 22), ("cumsum", 1 << 22)] {
        let folder = Folder::with(&npy("'|u1'", false, &format!("({},)", len + 1), &[]));
        let output =
            folder.shell(&format!("cat in.npy | gridsync {command} /dev/stdin -o out.npy"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(&format!("which takes at most {len}")), "{message}");
        folder.assert_untouched();
    }
}

#[test]
fn scalars_and_empty_arrays_work() {
    let scalar = Folder::with(&npy("'<f8'", false, "()", &7f64.to_le_bytes()));
    assert_eq!(scalar.result("center"), (vec![], npyz::Order::C, vec![0f64]));
    let empty = Folder::with(&npy("'<f4'", false, "(0, 3)", &[]));
    assert_eq!(empty.result::<f32>("rescale --iterations 5"), (vec![0, 3], npyz::Order::C, vec![]));
}

#[test]
fn rescale_iterates() {
    let folder = Folder::with(&npy("'<f8'", false, "(2,)", &bytes(&[-4.0, 4.0], f64::to_le_bytes)));
    assert_eq!(folder.result::<f64>("rescale --iterations 0").2, [-4.0, 4.0]);
    assert_eq!(folder.result::<f64>("rescale --iterations 1").2, [-0.25, 1.25]);
    approx::assert_relative_eq!(folder.result::<f64>("rescale --iterations 2").2[0], 0.35);
}

#[test]
fn a_bad_file_gets_its_cause_and_costs_nothing() {
    let good = npy("'<f4'", false, "(4,)", &[0; 16]);
    for (input, cause) in [
        (vec![], "is empty"),
        (b"1,2,3\n4,5,6\n".to_vec(), "not a .npy file"),
        (b"PK\x03\x04 and so on".to_vec(), ".npz"),
        (b"\x1f\x8b\x08 and so on".to_vec(), "a .gz file"),
        (b"BZh91AY&SY".to_vec(), "a .bz2 file"),
        ([&good[..good.len() - 17], b"\r\n", &[0; 16]].concat(), "line ends were changed"),
        (good[..4].to_vec(), "truncated"),
        (good[..40].to_vec(), "truncated"),
        (good[..good.len() - 1].to_vec(), "promises 4 elements"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "header claims"),
        (b"\x93NUMPY\x07\x00\x00\x00".to_vec(), "version"),
        (npy("'<f4'", false, "(1000000000000,)", &[0; 16]), "promises 1000000000000 elements"),
        (npy("'<f4'", false, "(4294967296, 4294967296)", &[]), "more than any file holds"),
        (npy("'<f4'", false, "(-1,)", &[]), "header is not valid"),
        (npy("'<c8'", false, "(2,)", &[0; 16]), "<c8"),
        (npy("'<f16'", false, "(2,)", &[0; 32]), "<f16"),
        (npy("'<U3'", false, "(1,)", &[0; 12]), "<U3"),
        (npy("'|O'", false, "(1,)", &[0; 12]), "|O"),
        (npy("[('a', '<f4')]", false, "(1,)", &[0; 4]), "records"),
    ] {
        Folder::with(&input).assert_refuses("center in.npy -o out.npy", cause);
    }
    let folder = Folder::with(&good);
    folder.assert_refuses("center absent.npy -o out.npy", "cannot read absent.npy");
    folder.assert_refuses("--device gpu center in.npy -o out.npy", "no GPU");
}

#[test]
fn softmax_takes_the_last_axis_in_either_order() {
    let (low, high) = (f64::NEG_INFINITY, 1000.0);
    let expected = (vec![2, 3], npyz::Order::C, vec![0.5, 0.5, 0.0, 0.0, 1.0, 0.0]);
    for (fortran, values) in
        [(false, [high, high, low, low, 0.0, low]), (true, [high, low, high, 0.0, low, low])]
    {
        let folder =
            Folder::with(&npy("'<f8'", fortran, "(2, 3)", &bytes(&values, f64::to_le_bytes)));
        assert_eq!(folder.result("softmax"), expected);
    }
    assert_eq!(Folder::with(&npy("'|u1'", false, "()", &[7])).result::<f64>("softmax").2, [1.0]);
    assert_eq!(Folder::with(&npy("'<f4'", true, "(3, 0)", &[])).result::<f32>("softmax").0, [3, 0]);
}

#[test]
fn cumsum_flattens_and_keeps_integers_exact() {
    let fortran = Folder::with(&npy("'|i1'", true, "(2, 2, 2)", &[1, 5, 3, 7, 2, 6, 4, 248]));
    assert_eq!(
        fortran.result("cumsum"),
        (vec![8], npyz::Order::C, vec![1i64, 3, 6, 10, 15, 21, 28, 20])
    );
    let large = Folder::with(&npy("'<u8'", false, "(2,)", &bytes(&[1 << 63, 1], u64::to_le_bytes)));
    assert_eq!(large.result::<u64>("cumsum").2, [1 << 63, (1 << 63) + 1]);
    let floats =
        Folder::with(&npy("'<f4'", false, "(3,)", &bytes(&[1e8, 1.0, -1e8], f32::to_le_bytes)));
    assert_eq!(floats.result::<f32>("cumsum").2, [1e8, 1e8, 1.0]);
}
