//! The command line, as a user runs it. Its kernels run on the simulator.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output, Stdio},
    time::Duration,
};
use tempfile::TempDir;

/// A version 1 file, as `numpy.save` lays it out.
fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let mut header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
    header += &" ".repeat(63 - (10 + header.len()) % 64);
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16 + 1).to_le_bytes()[..],
        header.as_bytes(),
        b"\n",
        data,
    ]
    .concat()
}

fn bytes<T: Copy, const N: usize>(values: &[T], encode: fn(T) -> [u8; N]) -> Vec<u8> {
    values.iter().flat_map(|&value| encode(value)).collect()
}

/// A folder with `in.npy`, and an `out.npy` that holds "old".
struct Folder(TempDir);

impl Folder {
    fn with(input: &[u8]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("in.npy"), input).unwrap();
        fs::write(folder.path("out.npy"), "old").unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// No card is visible to it, whatever the machine has.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gridsync"));
        command.args(words.split(' ')).current_dir(&self.0).env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    fn run(&self, words: &str) -> Output {
        self.command(words).output().unwrap()
    }

    fn result<T: npyz::Deserialize>(&self, words: &str) -> (Vec<u64>, npyz::Order, Vec<T>) {
        let output = self.run(&format!("--device cpu {words} in.npy -o out.npy"));
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        let file = npyz::NpyFile::new(fs::File::open(self.path("out.npy")).unwrap()).unwrap();
        (file.shape().into(), file.order(), file.into_vec().unwrap())
    }

    fn assert_untouched(&self) {
        assert_eq!(fs::read(self.path("out.npy")).unwrap(), b"old");
        assert_eq!(fs::read_dir(&self.0).unwrap().count(), 2, "a temporary file is left");
    }

    #[track_caller]
    fn assert_refuses(&self, words: &str, cause: &str) {
        let output = self.run(words);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(cause),
            "wanted `{cause}`: {message}"
        );
        self.assert_untouched();
    }
}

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
fn integers_and_booleans_become_f64() {
    for (descr, data, expected) in [
        ("'|i1'", vec![255, 2], 1.5),
        ("'|u1'", vec![0, 255], 127.5),
        ("'|b1'", vec![0, 1], 0.5),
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
        (good[..4].to_vec(), "truncated"),
        (good[..40].to_vec(), "truncated"),
        (good[..good.len() - 1].to_vec(), "promises 4 elements"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "header claims"),
        (b"\x93NUMPY\x07\x00\x00\x00".to_vec(), "version"),
        (npy("'<f4'", false, "(1000000000000,)", &[0; 16]), "promises 1000000000000 elements"),
        (npy("'<f4'", false, "(4294967296, 4294967296)", &[]), "more than any file holds"),
        (npy("'<f4'", false, "(-1,)", &[]), "header is not valid"),
        (npy("'<c8'", false, "(2,)", &[0; 16]), "<c8"),
        (npy("'<f2'", false, "(2,)", &[0; 4]), "<f2"),
        (npy("'<U3'", false, "(1,)", &[0; 12]), "<U3"),
        (npy("'|O'", false, "(1,)", &[0; 12]), "|O"),
        (npy("[('a', '<f4')]", false, "(1,)", &[0; 4]), "records"),
    ] {
        Folder::with(&input).assert_refuses("center in.npy -o out.npy", cause);
    }
    let folder = Folder::with(&good);
    folder.assert_refuses("center absent.npy -o out.npy", "cannot read absent.npy");
    folder.assert_refuses("center in.npy -o absent/out.npy", "folder does not exist");
    folder.assert_refuses("center in.npy -o .", "is a folder");
    folder.assert_refuses("--device gpu center in.npy -o out.npy", "no GPU");
}

#[test]
fn without_a_gpu_the_demo_says_so_once_and_shows_no_time() {
    let output = Folder::with(&[]).run("demo");
    let (text, notes) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success()
            && text.matches("matches the CPU").count() >= 5
            && !text.contains("µs"),
        "{text}{notes}"
    );
    assert!(notes.lines().count() == 1 && notes.contains("using the simulator"), "{notes}");
}

#[test]
fn info_and_ptx_print() {
    let folder = Folder::with(&[]);
    assert!(String::from_utf8_lossy(&folder.run("info --device cpu").stdout).contains("simulator"));
    assert!(
        String::from_utf8_lossy(&folder.run("ptx --arch sm_90").stdout)
            .contains(".entry center_f32(")
    );
    folder.assert_refuses("ptx --arch 70", "no PTX runs on sm_70");
}

#[test]
fn an_interrupt_leaves_no_half_written_output() {
    let folder = Folder::with(&npy("'<f4'", false, "(4,)", &[63; 16]));
    let words = "--device cpu rescale in.npy -o out.npy --iterations 1000000000000";
    let mut child = folder.command(words).stderr(Stdio::null()).spawn().unwrap();
    while fs::read_dir(&folder.0).unwrap().count() < 3 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    // SAFETY: signals the child, which has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert_eq!(child.wait().unwrap().code(), Some(130));
    folder.assert_untouched();
}
