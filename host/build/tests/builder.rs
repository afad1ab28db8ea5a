//! The builder, called as a build script calls it.

use gridsync_build::{Builder, Error};
use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

/// One test, as a builder reads the process's variables.
#[test]
fn the_builder() {
    let about = Command::new("rustc").args(["--print", "host-tuple"]).output().unwrap();
    let host = String::from_utf8(about.stdout).unwrap();
    set("HOST", host.trim());
    set("TARGET", host.trim());
    set("OUT_DIR", env!("CARGO_TARGET_TMPDIR"));
    // SAFETY: as in `set`.
    unsafe { env::remove_var("GRIDSYNC_ARCHITECTURES") };
    errors_name_their_cause();
    a_build_for_the_simulator_needs_no_compiler();
    // SAFETY: as in `set`.
    unsafe { env::remove_var("GRIDSYNC_ARCHITECTURES") };
    sm_80_is_added_for_a_kernel_that_needs_it();
    only_90a_has_hoppers_own_instructions();
    source_lines_name_the_kernel_and_change_no_instruction();
    an_old_rust_is_named();

    set("CARGO_MANIFEST_DIR", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/project"));
    set("CARGO_PKG_NAME", "project");
    set("GRIDSYNC_ARCHITECTURES", "90");
    the_hosts_features_reach_the_gpu();
    arithmetic_is_rusts_own();
    a_function_that_the_card_lacks_is_named();
}

fn set(variable: &str, value: &str) {
    // SAFETY: there is one test in the process, and a builder's threads end before it returns.
    unsafe { env::set_var(variable, value) };
}

/// The PTX of `tests/project/kernels`, for a host package with these features.
fn project(features: &str, change: impl FnOnce(Builder) -> Builder) -> Result<String, Error> {
    set("CARGO_CFG_FEATURE", features);
    Ok(fs::read_to_string(&change(Builder::new("kernels")).try_build()?[0]).unwrap())
}

fn the_hosts_features_reach_the_gpu() {
    // Each feature has an entry of its name. After them comes what the launcher is to ask of the host.
    let built = |features, change: fn(Builder) -> Builder| {
        let ptx = project(features, change).unwrap();
        let has = |name: &&str| ptx.contains(&format!(".entry {name}("));
        let entries: Vec<_> = ["single", "double", "extra"].into_iter().filter(has).collect();
        let line =
            ptx.lines().next().unwrap().strip_prefix("// gridsync features kernels").unwrap();
        entries.join(" ") + &line.replace("alloc,default,", "")
    };
    assert_eq!(built("", |it| it), " must= may=std", "`default-features = false`");
    let double = "double must=double may=double,std";
    assert_eq!(built("precise", |it| it), double, "a feature of the host's");
    assert_eq!(built("precise,printing", |it| it), double, "with `std`");
    assert_eq!(
        built("middle,precise", |it| it),
        "single double extra must=double,extra,single may=double,extra,single,std",
        "through a dependency"
    );
    assert_eq!(
        built("precise", |it| it.features(["extra"])),
        "double extra must=double may=double,extra,std"
    );
    assert_eq!(
        built("precise", |it| it.exact_features(["default"])),
        "single must=single may=single,std"
    );
    assert_eq!(
        built("precise,reporting", |it| it.host_only(["report"])),
        "double must=double may=double,report,std"
    );
    let unnamed = project("reporting", |it| it).unwrap_err().to_string();
    assert!(
        unnamed.contains("can't find crate for `std`") && unnamed.contains("`host_only`"),
        "{unnamed}"
    );
}

fn arithmetic_is_rusts_own() {
    let ptx = project("", |it| it).unwrap();
    let body = |name| ptx.split(&format!(".entry {name}(")).nth(1).unwrap().split("\n}").next();
    for (entry, wanted, unwanted) in [
        ("remainder", "fmodf", "div."),
        ("remainders", "fmod", "div."),
        ("widen", "__fixdfti", "cvt.rzi"),
        ("narrow", "__floattidf", "cvt.rn"),
        ("negate", "xor.b32", "neg."),
        ("magnitude", "and.b64", "abs."),
    ] {
        let body = body(entry).unwrap();
        assert!(body.contains(wanted) && !body.contains(unwanted), "{entry}: {body}");
    }
}

fn a_function_that_the_card_lacks_is_named() {
    let message = project("", |it| it.features(["libc"])).unwrap_err().to_string();
    assert!(message.starts_with("`kernels` uses `abs`, which sm_90 does not have"), "{message}");
}

fn errors_name_their_cause() {
    let build =
        |architecture| Builder::new("tests/too-new").architectures([architecture]).try_build();

    assert!(matches!(build(70), Err(Error::OldArchitecture(70))));
    for name in ["80a", "90b", "sm_90", ""] {
        let refusal = Builder::new("tests/too-new").architectures(["75", name]).try_build();
        assert!(matches!(refusal, Err(Error::BadArchitectures(named)) if named == name));
    }
    assert!(
        Builder::new("absent").try_build().unwrap_err().to_string().contains("absent/Cargo.toml")
    );
    for (architecture, words) in
        [(75, "an mbarrier needs sm_80"), (80, "an arrival with a count needs sm_90")]
    {
        let message = build(architecture).unwrap_err().to_string();
        assert!(
            message.starts_with("`too-new` does not compile") && message.contains(words),
            "{message}"
        );
    }
    let ptx = fs::read_to_string(&build(90).unwrap()[0]).unwrap();
    assert!(ptx.contains(".entry counts("));

    assert_eq!(complaints_on_including("too-new"), "");
    let message = complaints_on_including("too_new");
    assert!(message.contains("that build.rs compiles: `too-new`"), "{message}");
}

fn sm_80_is_added_for_a_kernel_that_needs_it() {
    let built = |builder: Builder| {
        let name = |file: &PathBuf| file.file_name().unwrap().to_string_lossy().into_owned();
        let names: Vec<_> = builder.try_build().unwrap().iter().map(name).collect();
        names.join(" ").replace("generations.", "").replace(".ptx", "")
    };
    let builder = || Builder::new("tests/generations");
    assert_eq!(built(builder().exact_features([])), "sm_75 sm_90");
    assert_eq!(built(builder().exact_features(["ampere"])), "sm_75 sm_80 sm_90");
    assert_eq!(built(builder().exact_features(["ampere"]).architectures([75, 90])), "sm_75 sm_90");
}

fn only_90a_has_hoppers_own_instructions() {
    let builder = Builder::new("tests/generations").exact_features([]).architectures(["90a", "90"]);
    let files = builder.try_build().unwrap();
    assert_eq!(files.len(), 2);
    for (file, name) in files.iter().zip(["sm_90", "sm_90a"]) {
        let ptx = fs::read_to_string(file).unwrap();
        assert!(ptx.contains(&format!(".target {name}\n")) && ptx.contains(".entry hopper("));
        assert_eq!(ptx.contains("wgmma.fence"), name == "sm_90a");
    }
}

fn source_lines_name_the_kernel_and_change_no_instruction() {
    let builder = Builder::new("tests/generations").exact_features([]).architectures([90]);
    let text = |builder: &Builder| fs::read_to_string(&builder.try_build().unwrap()[0]).unwrap();
    let (plain, lined) = (text(&builder), text(&builder.clone().source_lines()));
    assert!(!plain.contains(".loc\t") && !lined.contains(", debug"));

    let source = concat!('"', env!("CARGO_MANIFEST_DIR"), "/tests/generations/src/lib.rs", '"');
    let file = lined.lines().find(|line| line.ends_with(source)).expect("the file is listed");
    let number = file.split_whitespace().nth(1).unwrap();
    let kernel = |ptx: &str| {
        ptx.split(".entry turing(").nth(1).unwrap().split("\n}").next().unwrap().to_owned()
    };
    let (plain, lined) = (kernel(&plain), kernel(&lined));
    for (instruction, line) in [("fmodf", 10), ("bar.sync", 11), ("st.relaxed.gpu", 12)] {
        let before = lined.rsplit_once(instruction).expect(instruction).0;
        let place = before.rsplit_once(".loc\t").unwrap().1;
        assert!(place.starts_with(&format!("{number} {line} ")), "{instruction}: {place}");
    }
    // Labels count too.
    let opcodes = |ptx: &str| {
        let statements = ptx.lines().filter(|line| !line.starts_with("\t.loc\t"));
        statements.map(|line| line.split_whitespace().next().map(String::from)).collect::<Vec<_>>()
    };
    assert_eq!(opcodes(&plain), opcodes(&lined));
}

fn an_old_rust_is_named() {
    let rustc = Path::new(env!("CARGO_TARGET_TMPDIR")).join("old-rustc");
    fs::write(&rustc, "#!/bin/sh\necho 'rustc 1.94.0 (0 2026-03-02)'\n").unwrap();
    fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
    let rust = env::var("GRIDSYNC_RUST").unwrap_or_default();
    set("RUSTC", rustc.to_str().unwrap());
    set("GRIDSYNC_RUST", "absent");
    let message = Builder::new("tests/too-new").try_build().unwrap_err().to_string();
    assert!(
        message.contains("needs Rust 1.95 or newer") && message.contains("1.94.0"),
        "{message}"
    );
    set("RUSTC", "rustc");
    set("GRIDSYNC_RUST", &rust);
}

fn a_build_for_the_simulator_needs_no_compiler() {
    let rust = env::var("GRIDSYNC_RUST").unwrap_or_default();
    set("RUSTC", "absent");
    set("GRIDSYNC_RUST", "absent");
    set("GRIDSYNC_ARCHITECTURES", "none");
    assert!(Builder::new("tests/too-new").try_build().unwrap().is_empty());
    assert_eq!(complaints_on_including("too-new"), "");
    let index = Path::new(env!("CARGO_TARGET_TMPDIR")).join("gridsync-ptx.rs");
    assert!(!fs::read_to_string(index).unwrap().contains(".ptx"), "the last build's PTX is listed");

    set("GRIDSYNC_ARCHITECTURES", "none,90");
    let mixed = Builder::new("tests/too-new").try_build();
    assert!(matches!(mixed, Err(Error::BadArchitectures(_))));
    set("RUSTC", "rustc");
    set("GRIDSYNC_RUST", &rust);
}

/// What rustc says of `include_ptx!(name)`. The macro's file is compiled alone, which spares building
/// its crate.
fn complaints_on_including(name: &str) -> String {
    let out = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let launch = Path::new(env!("CARGO_MANIFEST_DIR")).join("../launch/src/code/ptx.rs");
    let source = format!(
        "#[path = {launch:?}] mod ptx; pub use ptx::Ptx; pub static PTX: Ptx = include_ptx!({name:?});"
    );
    fs::write(out.join("user.rs"), source).unwrap();
    let flags = ["--edition=2024", "--crate-type=lib", "--emit=metadata", "-Adead_code"];
    let rustc = Command::new("rustc")
        .args(flags)
        .arg(out.join("user.rs"))
        .arg("--out-dir")
        .arg(out)
        .output();
    String::from_utf8(rustc.unwrap().stderr).unwrap()
}
