//! Input past a stated limit.

use super::refused;

#[test]
fn deep_nesting_is_refused_in_lines_and_in_arrays() {
    refused("[".repeat(100_000) + &"]".repeat(100_000), "--kind posts", &["nested", "127"]);
    refused(r#"{"a":"#.repeat(100_000) + "1" + &"}".repeat(100_000), "--kind posts", &["nested", "127"]);
}

#[test]
fn a_header_may_not_be_endless() {
    refused("a,".repeat(20_001) + "\n1,2\n", "--kind posts", &["line 1", "20000 columns"]);
    refused("a".repeat(17 << 20), "--kind posts", &["line 1", "16 MiB"]);
}
