//! The package that is generated around a kernel crate sees the versions that its workspace does.

use gridsync_build::Wrapper;
use std::{fs, path::Path};

#[test]
fn a_wrapper_takes_the_patches_and_each_new_lock_file() {
    let workspace = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wrapped");
    let folder = workspace.join("wrapper");
    fs::create_dir_all(&workspace).unwrap();
    fs::write(workspace.join("Cargo.toml"), "patch.crates-io.half.path = 'mine'").unwrap();
    let generate = |lock: &str| {
        fs::write(workspace.join("Cargo.lock"), lock).unwrap();
        let tables = toml::toml! { dependencies.half = "2" };
        let wrapper = Wrapper { name: "w", crate_type: "cdylib", workspace: &workspace, tables };
        wrapper.write(&folder).unwrap();
        fs::read_to_string(folder.join("Cargo.lock")).unwrap()
    };
    assert_eq!(generate("first"), "first");
    fs::write(folder.join("Cargo.lock"), "pruned by cargo").unwrap();
    assert_eq!(generate("first"), "pruned by cargo");
    assert_eq!(generate("second"), "second");

    let manifest: toml::Table =
        fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
    assert_eq!(
        manifest["patch"]["crates-io"]["half"]["path"].as_str(),
        workspace.join("mine").to_str()
    );
    assert_eq!(manifest["dependencies"]["half"].as_str(), Some("2"));
}
