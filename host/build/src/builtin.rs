//! The default back end: rustc's own `nvptx64-nvidia-cuda` target.

use crate::{
    ALIGNED_BARRIERS, Builder, Error,
    architecture::Architecture,
    error::OLDEST_RUST,
    kernels::KernelCrate,
    link, run,
    toolchain::{Rust, SOURCE, command},
};
use std::{
    env,
    path::{Path, PathBuf},
    thread,
};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// Has rustc record lines alone, which leaves the optimisers on. `core` and the macros stay as other builds
/// have them, so they are not compiled again.
const SOURCE_LINES: [&str; 4] = [
    "debug='line-directives-only'",
    "build-override.debug=false",
    "package.core.debug=false",
    "package.compiler_builtins.debug=false",
];

/// The PTX file for each of the builder's architectures.
pub(crate) fn compile(
    builder: &Builder,
    kernels: &KernelCrate,
    work: &Path,
) -> Result<Vec<PathBuf>, Error> {
    let rust = &Rust::find()?;
    let aligned = rust.calls_intrinsics(work)?;
    if !aligned {
        println!(
            "cargo::warning={} does not let gridsync call LLVM's intrinsics, so the kernels use \
             unaligned barriers, which are slower. For the aligned ones, build with Rust 1.{OLDEST_RUST}.",
            rust.rustc.display()
        );
    }
    thread::scope(|scope| {
        let start = |&sm: &Architecture| {
            scope.spawn(move || compile_one(builder, kernels, rust, aligned, work, sm))
        };
        let builds: Vec<_> = builder.architectures.iter().map(start).collect();
        builds.into_iter().map(|build| build.join().expect("a build does not panic")).collect()
    })
}

fn compile_one(
    builder: &Builder,
    kernels: &KernelCrate,
    rust: &Rust,
    aligned_barriers: bool,
    work: &Path,
    architecture: Architecture,
) -> Result<PathBuf, Error> {
    // A folder for each architecture, as cargo locks the one that it builds in.
    let work = work.join(format!("sm_{architecture}"));
    let wrapper = kernels.wrap(&work, toml::Table::new())?;

    let (cpu, version) = (format!("sm_{architecture}"), ptx_version(architecture.number));
    let mut flags = vec![
        format!("-Ctarget-cpu={cpu}"),
        format!("-Ctarget-feature=+ptx{version}"),
        // All optimising is left to `link`, which first has to mark the functions, and replace some.
        "-Cno-prepopulate-passes".into(),
        "-Zinline-mir=no".into(),
        format!("--remap-path-prefix={}=", rust.sysroot.join(SOURCE).display()),
    ];
    // For a kernel crate that is a `cdylib` too, which cargo links although nothing uses that.
    let linker = ["-Zunstable-options", "-Clinker-flavor=llbc", "-Clink-self-contained=+linker"];
    // The host build of the same crate shows its warnings.
    let rest = ["-Zcrate-attr=feature(abi_ptx)", "-Awarnings"];
    let handler = builder.panic_handler.then_some("--cfg=gridsync_panic_handler");
    let barriers = ALIGNED_BARRIERS.into_iter().filter(|_| aligned_barriers);
    flags.extend(linker.into_iter().chain(rest).chain(barriers).chain(handler).map(String::from));

    let mut cargo = command(&rust.cargo);
    // What the outer cargo told this build script is about the host.
    for (name, _) in env::vars_os() {
        let outer = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PROFILE_", "RUSTC_WORKSPACE_WRAPPER"];
        if outer.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    // A panic names its file from the workspace's root. Among `flags`, this would have `core` compiled
    // again for each workspace.
    let remap = format!("--remap-path-prefix={}=", kernels.workspace.display());
    let mut own = vec![remap];
    // A `--cfg` for the host's build must hold here too, or the two would be of different source.
    let hosts =
        env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().replace("--cfg\x1f", "--cfg=");
    own.extend(hosts.split('\x1f').filter(|flag| flag.starts_with("--cfg=")).map(String::from));
    if builder.source_lines {
        // The tools open a source by its recorded path, which must therefore stay whole.
        own.push("--remap-path-scope=macro".into());
        cargo.args(SOURCE_LINES.map(|setting| format!("--config=profile.release.{setting}")));
    }
    let own = toml::Value::from(own);
    for package in kernels.local_packages() {
        cargo.arg(format!("--config=profile.release.package.{package:?}.rustflags={own}"));
    }
    #[cfg(feature = "cuda_std")]
    let patches = crate::cuda_std::patch(
        command(&rust.cargo).current_dir(&kernels.host).env("RUSTC", &rust.rustc),
        &wrapper,
        &work,
    )?;
    #[cfg(not(feature = "cuda_std"))]
    let patches = Vec::<String>::new();
    let libraries = if patches.is_empty() { "-Zbuild-std=core" } else { "-Zbuild-std=core,alloc" };
    let output = run(cargo
        .args(patches)
        .current_dir(&kernels.host)
        .args(["build", "--quiet", "--release", "--keep-going", "--target", TARGET])
        .args([libraries, "-Zprofile-rustflags"])
        .arg("--manifest-path")
        .arg(wrapper.join("Cargo.toml"))
        .env("CARGO_TARGET_DIR", &work)
        .env("CARGO_BUILD_BUILD_DIR", &work)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("RUSTC", &rust.rustc)
        .env("RUSTC_BOOTSTRAP", "1"))?;
    let inspects =
        builder.warns_of_local_memory && builder.architectures.last() == Some(&architecture);
    let architecture = architecture.number;
    let refused = |messages| Error::Compile { name: kernels.name.clone(), architecture, messages };
    if !output.status.success() {
        return Err(refused(String::from_utf8_lossy(&output.stderr).into_owned()));
    }

    let library = work.join(TARGET).join("release").join(format!("lib{}.a", kernels.library()));
    let target = [format!("--mcpu={cpu}"), format!("--mattr=+ptx{version}")];
    let tool = |name: &str| command(&rust.tools.join(name));
    link::to_ptx(&library, &tool, &target, builder.source_lines, inspects, &refused)
}

/// The oldest PTX version that has the instructions used, so that older drivers load it.
fn ptx_version(architecture: u32) -> u32 {
    match architecture {
        ..90 => 78,
        90..=101 => 86,
        120 => 87,
        110 => 90,
        _ => 88,
    }
}
