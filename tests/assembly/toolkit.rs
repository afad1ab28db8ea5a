//! PTX as text, and what `ptxas` and `nvdisasm` make of it.

use anyhow::{Context, Result, ensure};
use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// The folder with both programs: the toolkit that `./x` set up, or one on the path.
pub fn find() -> Option<PathBuf> {
    let toolkit = env::var_os("CUDA_LIBRARY_PATH").map(|root| Path::new(&root).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = toolkit.into_iter().chain(env::split_paths(&path));
    folders.find(|folder| ["ptxas", "nvdisasm"].iter().all(|name| folder.join(name).exists()))
}

/// The instructions of one kernel, in order, without their predicates.
pub struct Code(Vec<String>);

impl Code {
    pub fn of_entry(ptx: &str, name: &str) -> Self {
        let (_, rest) =
            ptx.split_once(&format!(".entry {name}(")).unwrap_or_else(|| panic!("no entry {name}"));
        let body = rest
            .split(".entry ")
            .next()
            .and_then(|body| body.split("\n.func").next())
            .unwrap_or(rest);
        let uncommented: Vec<&str> =
            body.lines().map(|line| line.split("//").next().unwrap_or("")).collect();
        Self::new(uncommented.iter().flat_map(|line| line.split(';')))
    }

    fn new<'a>(statements: impl Iterator<Item = &'a str>) -> Self {
        let words = |text: &str| {
            let words = text.split_whitespace().skip_while(|word| word.starts_with(['@', '{']));
            words.collect::<Vec<_>>().join(" ")
        };
        let mut code = Vec::from_iter(statements.map(words).filter(|text| !text.is_empty()));
        // An entry's first load, which never runs.
        code.iter()
            .position(|text| text.starts_with("LDG.E.U8.STRONG.SYS"))
            .map(|at| code.remove(at));
        Self(code)
    }

    pub fn count(&self, start: &str) -> usize {
        self.positions(start).count()
    }

    pub fn positions<'a>(&'a self, start: &'a str) -> impl Iterator<Item = usize> + 'a {
        (0..self.0.len()).filter(move |&index| self.0[index].starts_with(start))
    }

    /// Instructions that start in these ways come in this order, with any others between.
    #[track_caller]
    pub fn assert_order(&self, starts: &[&str]) {
        let mut rest = self.0.iter();
        for start in starts {
            assert!(
                rest.any(|text| text.starts_with(start)),
                "no `{start}` in its place among {starts:?}"
            );
        }
    }
}

/// One kernel's machine code.
pub struct Assembled {
    pub code: Code,
    pub spilled_bytes: u32,
    pub stack_bytes: u32,
}

/// By name.
pub type Kernels = BTreeMap<String, Assembled>;

/// Every kernel of `ptx`.
pub fn assemble(ptx: &str, architecture: u32) -> Result<Kernels> {
    let kernels = assemble_with(ptx, architecture, &[])?;
    ensure!(kernels.len() == ptx.matches(".entry ").count(), "a kernel is missing");
    Ok(kernels)
}

/// Those that `ptxas` gives with these `options`.
pub fn assemble_with(ptx: &str, architecture: u32, options: &[&str]) -> Result<Kernels> {
    let (tools, folder) = (find().context("no toolkit")?, tempfile::tempdir()?);
    fs::write(folder.path().join("in.ptx"), ptx)?;
    let run = |program: &str, arguments: &[&str]| -> Result<String> {
        let output =
            Command::new(tools.join(program)).args(arguments).current_dir(&folder).output()?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.success(), "{program} ended with {}:\n{text:.4000}", output.status);
        Ok(text)
    };
    let target = format!("-arch=sm_{architecture}");
    let report = run("ptxas", &[&["-v", &target, "in.ptx", "-o", "out.cubin"], options].concat())?;
    let listing = run("nvdisasm", &["-c", "out.cubin"])?;
    ensure!(!listing.contains("INVALID") && !listing.contains("???"), "an illegal instruction");

    let mut kernels = BTreeMap::new();
    for section in report.split("Compiling entry function '").skip(1) {
        let name = section.split('\'').next().unwrap_or_default();
        let number = |unit: &str| section.split(unit).next()?.rsplit(' ').next()?.parse().ok();
        let (_, text) =
            listing.split_once(&format!("\n.text.{name}:")).context("a kernel has no code")?;
        // Cold functions follow the kernel's own code, under labels that start with `$`.
        let lines = text.lines().take_while(|line| !line.starts_with(['$', '/']));
        let assembled = Assembled {
            code: Code::new(lines.filter_map(|line| Some(line.split_once("*/")?.1))),
            spilled_bytes: number(" bytes spill stores").context("no count of spills")?,
            stack_bytes: number(" bytes stack frame").context("no stack size")?,
        };
        kernels.insert(name.into(), assembled);
    }
    Ok(kernels)
}
