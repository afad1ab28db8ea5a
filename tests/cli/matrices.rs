//! The commands on matrices.

use crate::folder::{Folder, bytes, npy};
use approx::assert_relative_eq;
use serde_json::Value;

/// With `a.mtx`, and 4 and 5 in `in.npy`.
fn folder(matrix: &str) -> Folder {
    let folder = Folder::with(&npy("'<i4'", false, "(2, 1)", &bytes(&[4, 5], i32::to_le_bytes)));
    std::fs::write(folder.path("a.mtx"), format!("%%MatrixMarket matrix array real {matrix}"))
        .unwrap();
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
