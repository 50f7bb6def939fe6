//! Reports: what a page says, and when scheduled ones are made.

mod files;
mod pages;
mod schedules;

use crate::harness::Scratch;

/// Makes the report of `out` with `more` arguments.
pub fn report(scratch: &Scratch, more: &str) -> String {
    let printed = scratch.run(&format!("report out --html pages/report.html {more}")).succeeds().stdout;
    assert_eq!(printed, "pages/report.html\n");
    std::fs::read_to_string(scratch.path("pages/report.html")).unwrap()
}

/// What a reader sees of a page, with one space for any tags and white space. Entities stay as they are.
pub fn words(page: &str) -> String {
    let body = page.split_once("<body").unwrap().1;
    let texts = body.split('<').filter_map(|tagged| Some(tagged.split_once('>')?.1));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_says(page: &str, phrases: &[&str]) {
    let words = words(page);
    phrases.iter().for_each(|phrase| assert!(words.contains(phrase), "no {phrase:?} in: {words}"));
}
