//! Models by name, from a stand-in for the hub on this machine.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use tempfile::TempDir;

use crate::assert_says;
use crate::files::Saved;
use crate::text::byte_model;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A request, such as `GET config.json`, and the status that it gets in place of its file. With 200, the file is cut
/// short.
type Fault = Option<(&'static str, u16)>;

struct Setting {
    model: Saved,
    cache: TempDir,
    address: String,
    fault: Arc<Mutex<Fault>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Setting {
    fn new() -> Self {
        let (model, listener) = (byte_model(), TcpListener::bind("127.0.0.1:0").unwrap());
        fs::write(model.path("chat_template.jinja"), "<s>{{ messages[0].content }}!").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let (fault, requests) = Default::default();
        let setting = Self { model, cache: TempDir::new().unwrap(), address, fault, requests };
        let (folder, fault, requests) =
            (setting.model.path(""), setting.fault.clone(), setting.requests.clone());
        thread::spawn(move || {
            for stream in listener.incoming() {
                serve(&stream.unwrap(), &folder, &fault, &requests);
            }
        });
        setting
    }

    /// What the command says on standard error, as an error if it fails.
    fn run(&self, offline: &str) -> Result<String, String> {
        let output = Command::new(env!("CARGO_BIN_EXE_decode"))
            .args(["--simulate", "--model", "owner/model", "--tokens", "1", "Hi"])
            .env_clear()
            .env("HF_ENDPOINT", &self.address)
            .env("HF_HOME", self.cache.path())
            .env("HF_HUB_OFFLINE", offline)
            .output()
            .unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        if output.status.success() { Ok(report) } else { Err(report) }
    }

    /// The two letters, and the template's two tokens.
    #[track_caller]
    fn assert_answers(&self, offline: &str) {
        assert_says(&self.run(offline).unwrap(), &["4 tokens read"]);
    }

    fn cached(&self, path: &str) -> PathBuf {
        self.cache.path().join("hub/models--owner--model").join(path)
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn serve(mut stream: &TcpStream, folder: &Path, fault: &Mutex<Fault>, log: &Mutex<Vec<String>>) {
    let head: Vec<_> = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|it| !it.is_empty())
        .collect();
    let words: Vec<_> = head[0].split(' ').collect();
    let (method, file) = (words[0], words[1].rsplit('/').next().unwrap());
    let request = format!("{method} {file}");
    let fault = fault.lock().unwrap().filter(|fault| fault.0 == request).map(|fault| fault.1);
    log.lock().unwrap().push(request);
    let (status, body) = match (fault, fs::read(folder.join(file))) {
        (None | Some(200), Ok(bytes)) => (200, bytes),
        (status, _) => (status.unwrap_or(404), b"<html>Sorry</html>".to_vec()),
    };
    let sent = if method == "HEAD" { 0 } else { body.len() - usize::from(fault == Some(200)) };
    let head = format!(
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nETag: \"{file}\"\r\nX-Repo-Commit: {COMMIT}\r\n\
         Connection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), &body[..sent]].concat()).ok();
}

/// The contents of every file under a folder.
fn contents(folder: &Path) -> BTreeSet<Vec<u8>> {
    let within = |path: PathBuf| {
        if path.is_dir() { contents(&path) } else { [fs::read(path).unwrap()].into() }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| within(entry.unwrap().path())).collect()
}

#[test]
fn a_model_is_downloaded_once_and_offline_asks_nothing() {
    let setting = Setting::new();
    assert_says(&setting.run("1").unwrap_err(), &["not in the cache", "HF_HUB_OFFLINE"]);
    assert_eq!(setting.take_requests(), [""; 0]);

    setting.assert_answers("0");
    assert!(setting.take_requests().contains(&"GET model.safetensors".into()));
    setting.assert_answers("");
    assert!(setting.take_requests().iter().all(|request| request.starts_with("HEAD")));
    setting.assert_answers("TRUE");
    assert_eq!(setting.take_requests(), [""; 0]);
}

/// `hf download` links each file to a blob, and notes nothing of the files that a model lacks.
#[test]
fn what_hf_download_has_cached_needs_no_hub() {
    let setting = Setting::new();
    let snapshot = setting.cached(&format!("snapshots/{COMMIT}"));
    for folder in [&snapshot, &setting.cached("refs"), &setting.cached("blobs")] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(setting.cached("refs/main"), COMMIT).unwrap();
    for (blob, file) in
        fs::read_dir(setting.model.path("")).unwrap().map(Result::unwrap).enumerate()
    {
        fs::copy(file.path(), setting.cached(&format!("blobs/{blob}"))).unwrap();
        symlink(format!("../../blobs/{blob}"), snapshot.join(file.file_name())).unwrap();
    }
    setting.assert_answers("1");
    *setting.fault.lock().unwrap() = Some(("HEAD config.json", 503));
    setting.assert_answers("");
    assert!(setting.take_requests().iter().all(|request| request == "HEAD config.json"));
}

#[test]
fn a_failed_download_is_an_error_and_is_not_stored() {
    for fault in [
        ("GET config.json", 403),
        ("GET chat_template.jinja", 403),
        ("HEAD chat_template.jinja", 403),
        ("GET model.safetensors", 503),
        ("GET model.safetensors", 200),
    ] {
        let setting = Setting::new();
        *setting.fault.lock().unwrap() = Some(fault);
        let file = fault.0.split(' ').nth(1).unwrap();
        assert_says(&setting.run("").unwrap_err(), &[&format!("cannot fetch {file}")]);
        let mut right = contents(&setting.model.path(""));
        right.insert(COMMIT.into());
        assert!(contents(setting.cache.path()).is_subset(&right), "{fault:?}");

        *setting.fault.lock().unwrap() = None;
        setting.assert_answers("");
    }
}
