//! The kernel that a card gets: its form, and its file.

use std::{fs, path::Path, process::Command};

use decode::{Config, Decoder, Limits, Model};
use gridsync_sim::{Card, Simulator};

use crate::{assert_says, refusal};

fn limits(card: Card) -> Limits {
    Limits::of(Simulator::new().card(card).device().unwrap().info())
}

#[test]
fn each_models_shared_memory_fits_an_h100() {
    let device = Simulator::new().card(Card::H100).device().unwrap();
    let module = device.load(&gridsync_launch::Ptx::NONE).unwrap();
    // The simulator's kernel has the longest arrays of any form.
    let launcher = module.kernel(decode_kernels::decode_streamed()).unwrap();
    for (config, blocks, form) in [
        (Config::smol_135m(), 132, "576-1536-9-3-64-128-whole"),
        (Config::smol_135m(), 114, "576-1536-9-3-64-114-whole"),
        (Config::smol_360m(), 132, "960-2560-15-5-64-132-streamed"),
        (Config::smol_360m(), 114, "960-2560-15-5-64-114-streamed"),
        (Config::llama_1b(), 132, "2048-8192-32-8-64-132-streamed"),
        (Config::llama_1b(), 114, "2048-8192-32-8-64-114-streamed"),
    ] {
        let fit = Limits { blocks, ..limits(Card::H100) }.fit(&config).unwrap();
        assert_eq!(fit.form.to_string(), form);
        let launcher = launcher.clone().dynamic_shared(decode_kernels::STAGES * fit.slot);
        assert_eq!(launcher.blocks(fit.form.blocks).plan().unwrap().blocks, fit.form.blocks.into());
    }
}

#[test]
fn a_model_that_does_not_fit_is_refused() {
    let model = Model::seeded(Config { head_dim: 128, ..Config::tiny() }, 0);
    let device = Simulator::new().device().unwrap();
    assert_says(&refusal(Decoder::new(&device, &model, 8)), &["head_dim", "128"]);
    let small = Limits { slot: 20_000, ..limits(Card::H100) };
    assert_says(
        &refusal(small.fit(&Config::llama_1b())),
        &["24576 bytes of shared memory", "19968"],
    );
    assert_says(&refusal(Limits { blocks: 0, ..small }.fit(&Config::tiny())), &["one block"]);
}

/// What `measure compile` prints, or its error.
fn compile(measure: &Path, arguments: &[&str], cargo: &str) -> anyhow::Result<String> {
    let output =
        Command::new(measure).arg("compile").args(arguments).env("CARGO", cargo).output()?;
    anyhow::ensure!(output.status.success(), String::from_utf8(output.stderr)?);
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

#[test]
fn a_kernel_is_compiled_once_and_serves_only_its_own_form_and_release() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let measure = folder.path().join("measure");
    fs::hard_link(env!("CARGO_BIN_EXE_measure"), &measure).unwrap();
    let without_cargo = |arguments: &[&str]| compile(&measure, arguments, "absent-cargo");
    assert_says(
        &refusal(without_cargo(&["tiny"])),
        &["no kernel", "128 blocks", "`measure compile`", "absent-cargo"],
    );
    assert_says(&refusal(without_cargo(&["huge"])), &["huge is neither"]);

    let file = compile(&measure, &["tiny"], env!("CARGO")).unwrap();
    assert_says(&file, &["kernels/64-128-4-2-16-128-whole.ptx"]);
    let text = fs::read_to_string(&file).unwrap();
    // Only the instance of its form multiplies, and its arrays are this model's: 128 floats at most in a vector.
    let entry = |name| text.split(".entry ").find(|entry| entry.starts_with(name)).unwrap();
    assert!(entry("decode_whole(").contains("fma.") && !entry("decode_streamed(").contains("fma."));
    assert!(entry("decode_whole(").contains("[512];") && !text.contains("[32768];"));

    // The launcher looks for the hash of the host's signature.
    let signature = decode_kernels::decode_whole().signature().unwrap();
    assert!(entry("decode_whole(").contains(&format!(" {signature} ")));

    let model = folder.path().join("model");
    Model::seeded(Config { layers: 1, ..Config::tiny() }, 0).save(&model).unwrap();
    assert_eq!(without_cargo(&[model.to_str().unwrap()]).unwrap(), file);

    for (arguments, from, to) in [
        (&["tiny", "--multiprocessors", "114"][..], "-128-whole", "-114-whole"),
        (&["unusual"], "-16-128-whole", "-32-128-whole"),
    ] {
        fs::write(file.replace(from, to), &text).unwrap();
        assert_says(
            &refusal(without_cargo(arguments)),
            &["other sizes or blocks: 64-128-4-2-16-128"],
        );
    }
    for (text, flaw) in [
        (&*format!("{}0\n", text.trim_end()), "another release"),
        (&text[..text.len() / 2], "cut short"),
    ] {
        fs::write(&file, text).unwrap();
        assert_says(&refusal(without_cargo(&["tiny"])), &[&file, flaw]);
    }
}
