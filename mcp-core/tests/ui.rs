//! What an author reads after each likely mistake. `TRYBUILD=overwrite` renews the snapshots.

use std::fs;

#[test]
fn each_mistake_is_one_error_at_the_authors_code() {
    // The cases run when this is dropped.
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");

    let files = fs::read_dir("tests/ui").unwrap().map(|entry| entry.unwrap().path());
    for case in files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")) {
        let output = fs::read_to_string(case.with_extension("stderr")).unwrap();
        let name = case.file_name().unwrap().to_str().unwrap();
        let is_message = |line: &&str| line.starts_with("error") || line.starts_with("warning");
        assert_eq!(output.lines().filter(is_message).count(), 1, "{name}");
        let place = output.lines().find(|line| line.contains("-->")).unwrap();
        assert!(place.contains(&format!("tests/ui/{name}")), "{name} points at {place}");
        // These differ with the toolchain's components, and with versions and features of crates.
        for unstable in ["$RUST", "$CARGO", "$N others"] {
            assert!(!output.contains(unstable), "{name} depends on {unstable}");
        }
    }
}
