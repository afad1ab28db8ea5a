//! The kernels that cards run: a file of PTX for each form, which cargo compiles when it is first needed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, process::Command};

use anyhow::{Context, Result, ensure};
use decode_kernels::Form;
use gridsync_launch::Ptx;
use tempfile::TempDir;

use crate::sources;

/// The [`sources::digest`] when this program was built.
const SOURCES: &str = env!("DECODE_SOURCES");
/// Begins the last line of a kernel's file. The form and the digest follow.
const STAMP: &str = "\n// decode ";

/// The file of the kernel for `form`, in the folder `kernels` beside this program. It is compiled unless it is there.
pub fn compile(form: Form) -> Result<PathBuf> {
    Ok(file_and_text(form)?.0)
}

fn file_and_text(form: Form) -> Result<(PathBuf, String)> {
    let program = env::current_exe().context("cannot find this program's folder")?;
    let path = program.with_file_name("kernels").join(format!("{form}.ptx"));
    let text = read(&path, form).or_else(|flaw| {
        build(&path, form).with_context(|| {
            format!(
                "{flaw:#}. Where there is cargo, `measure compile` makes a kernel to carry here. \
                 This machine cannot compile one"
            )
        })?;
        read(&path, form)
    })?;
    Ok((path, text))
}

/// The kernel for `form`. Its text stays until the program ends.
pub(crate) fn ptx(form: Form) -> Result<Ptx> {
    let text: &str = file_and_text(form)?.1.leak();
    // SAFETY: its stamp says that it was compiled from the same source as this program's `decode_kernels`.
    Ok(unsafe { Ptx::new(vec![text].leak()) })
}

/// The text in `path`, if it is this program's kernel for `form`.
fn read(path: &Path, form: Form) -> Result<String> {
    let file = path.display();
    let text = fs::read_to_string(path).with_context(|| {
        format!("there is no kernel for this model in {} blocks at {file}", form.blocks)
    })?;
    let (compiled_for, compiled_from) = text
        .rsplit_once(STAMP)
        .and_then(|(_, stamp)| stamp.strip_suffix('\n')?.split_once(' '))
        .with_context(|| format!("{file} is cut short, or is no kernel of the decoder"))?;
    ensure!(
        compiled_from == SOURCES,
        "{file} is from another release of the decoder or of gridsync than this program"
    );
    ensure!(
        compiled_for == form.to_string(),
        "{file} is compiled for other sizes or blocks: {compiled_for}"
    );
    Ok(text)
}

/// Has cargo run `ptx/build.rs`. The file appears whole or not at all.
fn build(path: &Path, form: Form) -> Result<()> {
    let root = Path::new(sources::ROOT);
    ensure!(
        sources::digest().context("cannot read the kernel's source")? == SOURCES,
        "the kernel's source has changed since this program was built, so build the program again"
    );
    let folder = path.parent().expect("it is in `kernels`");
    let scratch = fs::create_dir_all(folder)
        .and_then(|()| TempDir::new_in(folder))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    // Programs with different target folders may share the builder's, where each form replaces the last.
    let _lock = lock(&root.join("target")).context("cannot lock the example's folder `target`")?;

    eprintln!("Compiling the kernel {form}, for this run and later ones.");
    let (cargo, new) = (env::var_os("CARGO").unwrap_or("cargo".into()), scratch.path().join("ptx"));
    let output = Command::new(&cargo)
        .args(["check", "--quiet", "--package=decode-ptx"])
        .current_dir(root)
        .env("DECODE_FORM", form.to_string())
        .env("DECODE_PTX", &new)
        .env_remove("GRIDSYNC_ARCHITECTURES")
        .output()
        .with_context(|| format!("cannot run {}", cargo.display()))?;
    ensure!(output.status.success(), "cargo failed:\n{}", String::from_utf8_lossy(&output.stderr));
    fs::read_to_string(&new)
        .and_then(|text| fs::write(&new, format!("{text}{STAMP}{form} {SOURCES}\n")))
        .and_then(|()| fs::rename(&new, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Waits until no other program has a lock on `folder`. Closing the file ends this one.
fn lock(folder: &Path) -> std::io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join("kernel.lock"))?;
    file.lock().map(|()| file)
}
