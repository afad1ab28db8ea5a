//! Misuse that must not compile, with the messages that it gets.

#[test]
fn misuse_does_not_compile() {
    let cases = trybuild::TestCases::new();
    // With one case that passes, trybuild builds the others, and so evaluates their constants.
    cases.pass("tests/misuse/control/*.rs");
    cases.compile_fail("tests/misuse/*.rs");
}
