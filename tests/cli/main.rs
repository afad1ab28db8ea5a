//! The command line, as a user runs it. Its kernels run on the simulator.

mod arrays;
mod folder;
mod formats;
mod matrices;
mod output;

use folder::Folder;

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
fn stress_counts_its_crossings() {
    let output = Folder::with(&[]).run("--device cpu stress --seconds 0.3 --seed 1");
    let text = String::from_utf8_lossy(&output.stdout);
    let count =
        |label| text.lines().find_map(|line| line.strip_prefix(label)?.trim().parse::<u64>().ok());
    assert!(
        output.status.success()
            && count("grid barriers").min(count("vectors")) > Some(0)
            && count("faults") == Some(0),
        "{output:?}"
    );
    assert_eq!(Folder::with(&[]).run("stress --seconds soon").status.code(), Some(2));
}

#[test]
fn the_demo_runs_whole_on_the_smallest_card() {
    let output = Folder::with(&[]).run("--simulate T4 demo");
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.matches("matches the CPU").count() == 6, "{output:?}");
}
