//! The commands on matrices.

use crate::folder::{Folder, bytes, npy};
use approx::assert_relative_eq;
use serde_json::Value;
use std::fs;

/// With `a.mtx`, and 4 and 5 in `in.npy`.
fn folder(matrix: &str) -> Folder {
    let folder = Folder::with(&npy("'<i4'", false, "(2, 1)", &bytes(&[4, 5], i32::to_le_bytes)));
    fs::write(folder.path("a.mtx"), format!("%%MatrixMarket matrix array real {matrix}")).unwrap();
    folder
}

const GOOD: &str = "symmetric\n2 2\n2\n1\n2\n";

fn json(folder: &Folder, words: &str, status: i32) -> Value {
    let output = folder.run(&format!("{words} a.mtx --json -o out.npy"));
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn solve_writes_x_for_either_right_hand_side() {
    let folder = folder(GOOD);
    for (words, iterations, x) in [("solve", 1, [1.0, 1.0]), ("solve --rhs in.npy", 2, [1.0, 2.0])]
    {
        let json = json(&folder, words, 0);
        assert!(json["converged"] == true && json["iterations"] == iterations, "{json}");
        assert!(json["residual"].as_f64().unwrap() <= 1e-10 && json.get("eigenvalue").is_none());
        assert_relative_eq!(folder.output::<f64>().2[..], x, epsilon = 1e-12);
    }
}

#[test]
fn power_prints_the_eigenvalue_and_may_write_the_vector() {
    let folder = folder(GOOD);
    assert!(String::from_utf8_lossy(&folder.run("power a.mtx").stdout).starts_with("eigenvalue "));
    folder.assert_untouched();
    assert_relative_eq!(
        json(&folder, "power", 0)["eigenvalue"].as_f64().unwrap(),
        3.0,
        epsilon = 1e-9
    );
    assert_relative_eq!(folder.output::<f64>().2[..], [0.5f64.sqrt(); 2], epsilon = 1e-9);
}

#[test]
fn no_answer_gives_the_cause_and_writes_nothing() {
    for (matrix, words, cause) in [
        (GOOD, "solve --rhs in.npy --max-iterations 1", "no convergence"),
        ("symmetric\n2 2\n0\n1\n0\n", "power --max-iterations 50", "opposite or complex pair"),
        ("symmetric\n2 2\n1\n9\n1\n", "solve --rhs in.npy", "not positive definite"),
        ("symmetric\n2 2\n1\n-1\n1\n", "solve --rhs in.npy", "probably singular"),
        ("general\n2 2\n2\n1\n0\n2\n", "solve", "not symmetric"),
        ("general\n1 2\n1\n1\n", "power", "must be square"),
    ] {
        let folder = folder(matrix);
        let json = json(&folder, words, 1);
        assert!(json["converged"] == false && json["eigenvalue"].is_null(), "{json}");
        folder.assert_refuses(&format!("{words} a.mtx -o out.npy"), cause);
    }
}

#[test]
fn bad_input_gives_the_cause() {
    folder("general\n1 1\nnan\n").assert_refuses("power a.mtx", "cannot read a.mtx: line 3");
    folder("general\n1 1\n1\n")
        .assert_refuses("solve a.mtx --rhs in.npy -o out.npy", "has 2 elements, and needs 1");
    folder(GOOD).assert_refuses("solve a.mtx --tol -1 -o out.npy", "tolerance is -1");
    folder(GOOD).assert_refuses("solve in.npy -o out.npy", "not a Matrix Market file");
}

#[test]
fn the_right_hand_side_may_be_matrix_market() {
    let folder = folder(GOOD);
    let write = |text| fs::write(folder.path("b.mtx"), format!("%%MatrixMarket matrix {text}"));
    for (text, x) in [
        ("array real general\n% a column\n2 1\n4\n5\n", [1.0, 2.0]),
        ("array unsigned-integer general\n1 2\n4\n5\n", [1.0, 2.0]),
        ("coordinate real general\n2 1 1\n2 1 3\n", [-1.0, 2.0]),
    ] {
        write(text).unwrap();
        json(&folder, "solve --rhs b.mtx", 0);
        assert_relative_eq!(folder.output::<f64>().2[..], x, epsilon = 1e-12);
    }
    fs::write(folder.path("out.npy"), "old").unwrap();
    for (text, cause) in [
        ("array real general\n2 2\n", "the shape [2, 2], and is not one vector"),
        ("array real general\n3000000000 1\n", "has 3000000000 elements, and needs 2"),
        ("array real general\n2 1\n4\n", "cannot read b.mtx: line 3: the file ends"),
    ] {
        write(text).unwrap();
        folder.assert_refuses("solve a.mtx --rhs b.mtx -o out.npy", cause);
    }
    folder.assert_refuses("solve a.mtx --rhs out.npy -o x.npy", "as .npy or as Matrix Market");
}

#[test]
fn an_answer_may_replace_an_array_and_never_a_matrix() {
    let (folder, b) = (folder(GOOD), "%%MatrixMarket matrix array real general\n2 1\n4\n5\n");
    fs::write(folder.path("b.mtx"), b).unwrap();
    assert!(folder.shell("ln -s a.mtx soft && ln a.mtx hard").status.success());
    let before = fs::read(folder.path("a.mtx")).unwrap();
    for line in [
        "solve a.mtx -o a.mtx",
        "power a.mtx -o ./a.mtx",
        "solve a.mtx -o soft",
        "solve soft -o a.mtx",
        "solve hard -o a.mtx",
        "solve a.mtx -o - >> a.mtx",
        "solve /dev/stdin -o a.mtx < a.mtx",
        "solve a.mtx --rhs b.mtx -o b.mtx",
    ] {
        let output = folder.shell(&format!("gridsync {line}"));
        assert!(String::from_utf8_lossy(&output.stderr).contains("would be lost"), "{line}");
        assert_eq!(output.status.code(), Some(1));
    }
    assert_eq!(fs::read(folder.path("a.mtx")).unwrap(), before);
    assert_eq!(fs::read_to_string(folder.path("b.mtx")).unwrap(), b);

    let line = "cp in.npy out.npy && gridsync solve a.mtx --rhs out.npy -o out.npy";
    assert!(folder.shell(line).status.success());
    assert_relative_eq!(folder.output::<f64>().2[..], [1.0, 2.0], epsilon = 1e-12);
}

#[test]
fn the_report_makes_way_for_an_answer_on_standard_output() {
    let folder = folder(GOOD);
    let output = folder.shell("gridsync solve a.mtx --json -o -");
    assert_eq!(serde_json::from_slice::<Value>(&output.stderr).unwrap()["converged"], true);
    json(&folder, "solve", 0);
    assert_eq!(output.stdout, fs::read(folder.path("out.npy")).unwrap());
}

/// The entries never come, so a command that waited for them would report a file that ends early.
#[test]
fn a_matrix_too_large_to_simulate_is_refused_from_its_header() {
    for (sizes, cause) in [("600000 1", "600000 rows"), ("5000 5000", "25000000 listed entries")] {
        let folder = folder(&format!("general\n{sizes}\n"));
        let output = folder.shell("cat a.mtx | gridsync power /dev/stdin");
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(&format!("{cause} are too many")), "{message}");
    }
}
