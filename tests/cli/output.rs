//! Where the output goes, and what a failure or a signal leaves behind.

use crate::folder::{Folder, bytes, npy};
use std::{
    fs,
    io::Write,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Stdio},
};

fn folder() -> Folder {
    Folder::with(&npy("'<f4'", false, "(2,)", &bytes(&[1.0, 3.0], f32::to_le_bytes)))
}

#[test]
fn a_bad_path_is_refused_before_the_input_is_read() {
    let folder = folder();
    let setup =
        "ln -s loop loop && ln -s new/ to-folder && chmod a-w out.npy && ln -s out.npy soft";
    assert!(folder.shell(setup).status.success());
    for (path, cause) in [
        ("absent/out.npy", "its folder does not exist"),
        (".", "it is a folder"),
        ("new/", "it names a folder"),
        ("new/.", "it names a folder"),
        ("to-folder", "it names a folder"),
        ("in.npy/", "Not a directory"),
        ("loop", "Too many levels of symbolic links"),
        (&"n".repeat(300), "File name too long"),
        ("out.npy", "it is read-only"),
        ("soft", "it is read-only"),
        ("/dev/stdin", "it is open for reading only"),
    ] {
        let words = format!("center absent.npy -o {path}");
        folder.assert_refuses(&words, &format!("cannot write {path}: {cause}"));
    }
}

#[test]
fn an_array_may_replace_itself_and_a_link_stays_a_link() {
    let folder = folder();
    let line = "rm out.npy && ln -s out.npy soft && gridsync cumsum in.npy -o soft && \
                gridsync center soft -o soft && test -L soft";
    assert!(folder.shell(line).status.success());
    assert_eq!(folder.output::<f32>().2, [-1.5, 1.5]);
}

#[test]
fn a_descriptor_is_written_where_the_caller_left_it() {
    let folder = folder();
    folder.result::<f32>("center");
    let array = fs::read(folder.path("out.npy")).unwrap();
    for line in [
        "echo a >log; gridsync center in.npy -o /dev/stdout >>log; echo z >>log",
        "echo a >log; gridsync center in.npy -o - >>log; echo z >>log",
        "echo a >log; gridsync center in.npy -o /dev/fd/3 3>>log; echo z >>log",
        "{ echo a; gridsync center in.npy -o /dev/stderr 2>&1; echo z; } >log",
        "{ echo a; gridsync center in.npy -o - | cat; echo z; } >log",
    ] {
        folder.shell(line);
        assert_eq!(
            fs::read(folder.path("log")).unwrap(),
            [b"a\n", &array[..], b"z\n"].concat(),
            "{line}"
        );
    }
    assert!(!folder.path("-").exists());
}

#[test]
fn a_full_standard_error_changes_no_status() {
    let folder = folder();
    for (words, status) in
        [("center in.npy -o out.npy", 0), ("center absent -o x", 1), ("center", 2)]
    {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        assert_eq!(folder.command(words).stderr(full).status().unwrap().code(), Some(status));
    }
}

#[test]
fn a_write_that_fails_loses_nothing() {
    let folder = folder();
    folder.assert_refuses("center in.npy -o /dev/full", "No space left");
    let output = folder.shell("ulimit -f 0; gridsync center in.npy -o out.npy");
    assert!(String::from_utf8_lossy(&output.stderr).contains("File too large"), "{output:?}");
    folder.assert_untouched();
}

#[test]
fn running_out_of_memory_is_a_failure_like_another() {
    // The input is 64 MiB of a file with a hole. It takes 512 MiB as integers, and as much for each buffer.
    let folder = Folder::with(&npy("'|u1'", false, "(67108864,)", &[]));
    for mebibytes in [400, 900] {
        let line = format!(
            "truncate -s 65M in.npy; ulimit -v {}; gridsync center in.npy -o out.npy",
            mebibytes << 10
        );
        let output = folder.shell(&line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains("out of memory"), "{output:?}");
        folder.assert_untouched();
    }
}

/// A command that has opened its output, and would run for days. It inherits `hangup` as SIGHUP's action.
fn long_run(folder: &Folder, hangup: libc::sighandler_t) -> Child {
    let mut command =
        folder.command("--device cpu rescale - -o out.npy --iterations 1000000000000");
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGHUP, hangup);
            Ok(())
        })
    };
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // More than a pipe holds, so the command is reading by the time that this returns.
    let ones = npy("'|u1'", false, "(200000,)", &[1; 200_000]);
    child.stdin.take().unwrap().write_all(&ones).unwrap();
    child
}

fn send(child: &Child, signal: i32) {
    // SAFETY: signals the child, which has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
}

#[test]
fn a_signal_leaves_no_half_written_output() {
    let folder = folder();
    for (signal, ending) in [
        (libc::SIGINT, (Some(130), None)),
        (libc::SIGTERM, (None, Some(libc::SIGTERM))),
        (libc::SIGHUP, (None, Some(libc::SIGHUP))),
        // What the system sends when it is out of memory.
        (libc::SIGKILL, (None, Some(libc::SIGKILL))),
    ] {
        let mut child = long_run(&folder, libc::SIG_DFL);
        send(&child, signal);
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), ending);
        folder.assert_untouched();
    }
}

#[test]
fn a_run_under_nohup_outlives_a_hangup() {
    let folder = folder();
    let mut child = long_run(&folder, libc::SIG_IGN);
    send(&child, libc::SIGHUP);
    send(&child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}
