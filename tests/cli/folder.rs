//! A folder in which to run the command.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};
use tempfile::TempDir;

/// A version 1 file, as `numpy.save` lays it out.
pub fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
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

pub fn bytes<T: Copy, const N: usize>(values: &[T], encode: fn(T) -> [u8; N]) -> Vec<u8> {
    values.iter().flat_map(|&value| encode(value)).collect()
}

/// A folder with `in.npy`, and an `out.npy` that holds "old".
pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(input: &[u8]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("in.npy"), input).unwrap();
        fs::write(folder.path("out.npy"), "old").unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// No card is visible to it, whatever the machine has.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gridsync"));
        command.args(words.split(' ')).current_dir(&self.0).env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    /// Runs a line of the shell's, in which `gridsync` is the command, on the simulator.
    pub fn shell(&self, line: &str) -> Output {
        let script = format!(r#"gridsync() {{ "$0" --device cpu "$@"; }}; {line}"#);
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_gridsync")]).current_dir(&self.0);
        shell.output().unwrap()
    }

    pub fn run(&self, words: &str) -> Output {
        self.command(words).output().unwrap()
    }

    pub fn result<T: npyz::Deserialize>(&self, words: &str) -> (Vec<u64>, npyz::Order, Vec<T>) {
        let output = self.run(&format!("--device cpu {words} in.npy -o out.npy"));
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        self.output()
    }

    pub fn output<T: npyz::Deserialize>(&self) -> (Vec<u64>, npyz::Order, Vec<T>) {
        let file = npyz::NpyFile::new(fs::File::open(self.path("out.npy")).unwrap()).unwrap();
        (file.shape().into(), file.order(), file.into_vec().unwrap())
    }

    pub fn assert_untouched(&self) {
        assert_eq!(fs::read(self.path("out.npy")).unwrap(), b"old");
        assert!(!self.has_temporary(), "a temporary file is left");
    }

    fn has_temporary(&self) -> bool {
        fs::read_dir(&self.0)
            .unwrap()
            .any(|file| file.unwrap().file_name().to_string_lossy().starts_with('.'))
    }

    #[track_caller]
    pub fn assert_refuses(&self, words: &str, cause: &str) {
        let output = self.run(words);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(cause),
            "wanted `{cause}`: {message}"
        );
        self.assert_untouched();
    }
}
