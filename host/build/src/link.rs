//! From the static library that rustc writes, which holds LLVM bitcode, to PTX.
//!
//! rustc's own linker for this target is not used. It leaves no place to correct the arithmetic (see
//! [`lower`]) or to mark the functions that may hold a barrier, and it optimises all of `core` before it drops what no kernel calls.

use crate::{
    Error,
    kernels::digest,
    lines, local, lower,
    optimise::{self, convergent, halves},
    orderings, read, write,
};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{self, Command},
};

/// The optimiser may add calls to these, so they stay until it has run.
const MEMORY_FUNCTIONS: [&str; 6] = ["bcmp", "memcmp", "memcpy", "memmove", "memset", "strlen"];

/// Writes the PTX beside `library`, unless it is there already, and returns its path. `tool` gives the
/// command for one of LLVM's programs, and `target` is `llc`'s choice of processor. If it `inspects`, the PTX opens with
/// [`local::notes`]. A crate with no kernel is for others to link, so it gets its bitcode there too.
pub(crate) fn to_ptx(
    library: &Path,
    tool: &dyn Fn(&str) -> Command,
    target: &[String; 2],
    source_lines: bool,
    inspects: bool,
    refused: &dyn Fn(String) -> Error,
) -> Result<PathBuf, Error> {
    let failed = |source| Error::File { path: library.into(), source };
    let written = fs::metadata(library).and_then(|file| file.modified()).map_err(failed)?;
    let recipe = [
        include_str!("link.rs"),
        include_str!("cuda_std/runtime.rs"),
        include_str!("lower.rs"),
        include_str!("lines.rs"),
        include_str!("local.rs"),
        include_str!("orderings.rs"),
    ];
    let stamp = format!(
        "// from {}\n",
        digest((written, recipe, optimise::RECIPE, target, inspects.then(local::assembler)))
    );
    let ptx = library.with_extension("ptx");
    if read(&ptx).is_ok_and(|text| text.starts_with(&stamp)) {
        return Ok(ptx);
    }

    // Build scripts that share a folder may be here at once, so each has its own, and ends with a rename.
    let folder = library.with_extension(process::id().to_string());
    fs::create_dir_all(&folder).map_err(failed)?;
    let outcome = Link { folder: &folder, tool, source_lines, inspects, refused }
        .run(library, target)
        .and_then(|text| {
            write(&folder.join("kernels.ptx"), &(stamp + &text))?;
            fs::rename(folder.join("kernels.ptx"), &ptx).map_err(failed)
        });
    fs::remove_dir_all(&folder).map_err(failed)?;
    outcome.map(|()| ptx)
}

struct Link<'a> {
    folder: &'a Path,
    tool: &'a dyn Fn(&str) -> Command,
    source_lines: bool,
    inspects: bool,
    /// The error for code that one of LLVM's programs, or a check, refuses with these words.
    refused: &'a dyn Fn(String) -> Error,
}

impl Link<'_> {
    fn run(&self, library: &Path, target: &[String; 2]) -> Result<String, Error> {
        let library = library.to_string_lossy();
        self.call("llvm-link", &["--ignore-non-bitcode", &library, "-o=all.bc"])?;
        let symbols = self.call("llvm-nm", &["--extern-only", "--defined-only", "all.bc"])?;
        let exports: Vec<_> = symbols.lines().filter_map(export).collect();

        let roots = [&exports[..], &MEMORY_FUNCTIONS, &lower::LIBRARY_FUNCTIONS].concat();
        // rustc leaves a block for each arm that a constant rules out. Those would be half of the text.
        self.keep(&roots, ",function(unreachableblockelim),globaldce", &["all.bc", "-o=used.bc"])?;
        let used = self.call("llvm-nm", &["--format=just-symbols", "used.bc"])?;
        let used: Vec<_> = used.lines().collect();
        let strip = if self.source_lines { &[][..] } else { &["--strip-debug"] };
        // LLVM may copy a call into both sides of a divergent branch, unless the function is `convergent`. rustc
        // marks none so, though any may hold a barrier. The optimiser takes the mark off those that do not.
        let mut marks: String = used.iter().map(|name| format!("{name},convergent\n")).collect();
        // Formatting is never in a hurry, and that of a float alone would come to 30,000 instructions. Nor is `libm`'s
        // reduction of a huge angle, which has arrays. What must be inlined is not among the library's `symbols`.
        let formats = |name: &str| {
            ["4core3fmt", "7flt2dec", "6bignum"].iter().any(|part| name.contains(part))
        };
        let is_slow = |name: &&&str| {
            formats(name) && symbols.contains(&format!(" {name}\n"))
                || name.contains("14rem_pio2_large14rem_pio2_large")
        };
        marks.extend(used.iter().filter(is_slow).map(|name| format!("{name},noinline\n")));
        write(&self.folder.join("marks.csv"), &marks)?;
        let mark = ["--passes=forceattrs", "used.bc", "--forceattrs-csv-path=marks.csv", "-S"];
        let ir = self.call("opt", &[&mark, strip].concat())?;
        #[cfg(feature = "cuda_std")]
        let ir = crate::cuda_std::runtime::complete(&ir);
        write(&self.folder.join("marked.ll"), &convergent::mark(&halves::in_hardware(&ir)))?;
        self.call("llvm-as", &["--disable-verify", "marked.ll", "-o=marked"])?;
        #[cfg(feature = "cuda_std")]
        if let Some(file) = crate::cuda_std::runtime::libdevice(&ir).map_err(self.refused)? {
            let (file, needed) = (file.to_string_lossy(), ["--only-needed", "--internalize"]);
            self.call("llvm-link", &[needed[0], needed[1], "marked", &file, "-o=marked"])?;
        }
        self.call(
            "opt",
            &[&optimise::INLINE[..], &["marked", "--discard-value-names", "-o=module"]].concat(),
        )?;
        let mut ir = optimise::module(|text, arguments| {
            text.map(|text| write(&self.folder.join("module"), text)).transpose()?;
            self.call("opt", &[arguments, &["module", "-S"]].concat())
        })?;
        if self.source_lines {
            ir = lines::at_callers(&ir);
        }

        if lower::needs_scalars(&ir) {
            write(&self.folder.join("vectors.ll"), &ir)?;
            ir = self.call("opt", &["--passes=scalarizer", "vectors.ll", "-S"])?;
        }
        write(&self.folder.join("lowered.ll"), &lower::arithmetic(&ir).map_err(self.refused)?)?;
        self.keep(&exports, "", &["lowered.ll", "-S", "-o=kernels.ll"])?;
        let ir = read(&self.folder.join("kernels.ll"))?;
        orderings::check(&ir).map_err(self.refused)?;
        let bitcode = Path::new(&*library).with_extension("bc");
        if ir.contains(" ptx_kernel ") {
            // It is there only if the crate once had no kernel.
            fs::remove_file(bitcode).ok();
        } else {
            self.write_bitcode(&ir, &bitcode)?;
        }
        // Its strength reduction gives every load and store of a batch a 64-bit counter of its own.
        let arguments = [&target[0], &target[1], "--disable-lsr", "kernels.ll", "-o=-"];
        let mut ptx = self.call("llc", &arguments)?;
        if self.source_lines {
            ptx = lines::without_labels(&ptx);
        }
        if self.inspects {
            ptx.insert_str(
                0,
                &local::notes(&ir, &ptx, target[0].trim_start_matches("--mcpu="), self.folder)?,
            );
        }
        Ok(ptx)
    }

    /// For another compiler to link.
    fn write_bitcode(&self, ir: &str, path: &Path) -> Result<(), Error> {
        // It would warn of each loop that has been asked to unroll, and cannot.
        let ir = ir.replace("loop.unroll.enable", "loop.unroll.disable");
        let lines = ir.lines().map(|line| as_intrinsic(line).unwrap_or_else(|| line.into()) + "\n");
        write(&self.folder.join("library.ll"), &lines.collect::<String>())?;
        // Its LLVM may be older, and then refuses an attribute that it does not know.
        let older = "--force-remove-attribute=nocreateundeforpoison";
        self.call(
            "opt",
            &["--passes=forceattrs", older, "library.ll", "-o", &path.to_string_lossy()],
        )
        .map(drop)
    }

    /// Drops all that `symbols` do not need, and then runs `passes`.
    fn keep(&self, symbols: &[&str], passes: &str, files: &[&str]) -> Result<String, Error> {
        write(&self.folder.join("keep.txt"), &symbols.join("\n"))?;
        let passes = format!("--passes=internalize,globaldce{passes}");
        self.call("opt", &[&["--internalize-public-api-file=keep.txt", &passes], files].concat())
    }

    /// What the program prints.
    fn call(&self, program: &str, arguments: &[&str]) -> Result<String, Error> {
        let output = crate::run((self.tool)(program).args(arguments).current_dir(self.folder))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let messages = String::from_utf8_lossy(&output.stderr);
        Err((self.refused)(format!("{program} ended with {}:\n{messages}", output.status)))
    }
}

/// In place of a line that reads a thread's position by `asm!`. Another compiler moves only the intrinsic out of a loop,
/// and at a barrier the reads take a twentieth of a round.
fn as_intrinsic(line: &str) -> Option<String> {
    let register =
        optimise::ir::assembly(line)?.strip_prefix("mov.u32 ${0}, %")?.strip_suffix(';')?;
    let name = optimise::ir::result(line).0.filter(|_| register.contains("id."))?;
    Some(format!("  {name} = call i32 @llvm.nvvm.read.ptx.sreg.{register}()"))
}

/// The name in a line from `llvm-nm`, if it is a kernel or another `#[no_mangle]` item of the user's.
/// Those of `compiler_builtins` are weak, and the compiler's own constants have a dot.
fn export(line: &str) -> Option<&str> {
    let (rest, name) = line.rsplit_once(' ')?;
    let internal = name.starts_with("_ZN") || name.starts_with("_R") || name.contains('.');
    (!internal && !rest.ends_with(['W', 'V'])).then_some(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_position_becomes_an_intrinsic() {
        let read = |register| {
            let line =
                format!(r#"  %a = tail call i32 asm "mov.u32 ${{0}}, %{register};", "=&r"() #1"#);
            super::as_intrinsic(&line)
        };
        assert_eq!(
            read("nctaid.y").unwrap(),
            "  %a = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()"
        );
        assert_eq!([read("clock"), read("smid")], [None, None]);
    }
}
