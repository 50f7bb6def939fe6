//! The shape of the source: it has no circles of imports, and `ARCHITECTURE.md` is true of it.

mod source;

use std::collections::{BTreeMap, BTreeSet};

use self::source::{Package, packages, root, words};

/// For each folder, the sets of its modules that import each other, however indirectly.
///
/// A module counts with all that is inside it, so its files may use what its `mod.rs` defines. A package's may not.
fn circles(package: &Package) -> BTreeSet<String> {
    let mut folders = BTreeMap::<Vec<String>, BTreeSet<(String, String)>>::new();
    for (from, to) in package.imports() {
        let depth = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let name = |path: &[String]| path.get(depth).cloned().or((depth == 0).then(|| "lib".to_owned()));
        folders.entry(from[..depth].to_vec()).or_default().extend(name(&from).zip(name(&to)));
    }
    let mut circles = BTreeSet::new();
    for (folder, mut reaches) in folders {
        let modules: BTreeSet<_> = reaches.iter().map(|(from, _)| from.clone()).collect();
        for via in &modules {
            let pairs = reaches.iter().flat_map(|first| reaches.iter().map(move |second| (first, second)));
            let through = pairs.filter(|(first, second)| first.1 == *via && second.0 == *via);
            reaches.extend(Vec::from_iter(through.map(|(first, second)| (first.0.clone(), second.1.clone()))));
        }
        let place = [std::slice::from_ref(&package.folder), &folder].concat().join("/");
        for one in &modules {
            let leads = |from: &String, to: &String| reaches.contains(&(from.clone(), to.clone()));
            let circle: Vec<_> = modules.iter().filter(|it| leads(one, it) && leads(it, one)).cloned().collect();
            circles.extend((!circle.is_empty()).then(|| format!("{place}: {}", circle.join(", "))));
        }
    }
    circles
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let found: BTreeSet<_> = packages().iter().flat_map(circles).collect();
    assert_eq!(found, BTreeSet::new());
}

#[test]
fn a_circle_is_found_through_exports_groups_and_inner_modules() {
    let with_last = |last: &str| {
        let files = [
            ("", "pub use b::Thing;"),
            ("a", "use crate::{Thing, d::Other};"),
            ("b", "pub use inner::Thing;"),
            ("b/inner", "fn make() { super::super::c::work() }"),
            ("c", last),
            ("d", ""),
        ];
        let modules = files.map(|(path, code)| (words(path).map(str::to_owned).collect(), code.to_owned()));
        Vec::from_iter(circles(&Package { folder: "src".to_owned(), modules: modules.into() }))
    };
    assert_eq!(with_last("use crate::a::{self, Start};"), ["src: a, b, c"]);
    assert_eq!(with_last("use crate::d::Other;"), [""; 0]);
}

fn page() -> String {
    std::fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap()
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The cells of the table under a heading.
fn table<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let (_, below) = page.split_once(&format!("# {heading}\n")).unwrap_or_else(|| panic!("no heading {heading}"));
    let rows = below.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    rows.skip(2).map(|row| row.split('|').skip(1).collect()).collect()
}

fn listed<'a>(page: &'a str, heading: &str) -> BTreeSet<&'a str> {
    table(page, heading).iter().flat_map(|row| quoted(row[0])).collect()
}

#[test]
fn the_page_lists_every_package_and_top_level_module() {
    let (page, packages) = (page(), packages());
    assert_eq!(listed(&page, "Where is what?"), packages.iter().map(Package::name).collect());
    for package in &packages {
        let modules = package.modules.keys().filter_map(|path| Some(path.first()?.as_str()));
        assert_eq!(listed(&page, &format!("`{}`", package.name())), modules.collect(), "{}", package.name());
    }
}

#[test]
fn a_package_uses_only_those_that_the_page_lists_before_it_and_allows_it() {
    let (page, mut earlier) = (page(), BTreeSet::new());
    for row in table(&page, "Where is what?") {
        let (name, allowed) = (quoted(row[0]).next().unwrap(), BTreeSet::from_iter(quoted(row[2]).map(str::to_owned)));
        let manifest = std::fs::read_to_string(root().join(name.trim_end_matches("src")).join("Cargo.toml")).unwrap();
        let own = manifest.split("[workspace]").next().unwrap().lines();
        let used = own.filter_map(|line| Some(format!("crates/{}", words(line.strip_prefix("fitstream-")?).next()?)));
        assert_eq!(BTreeSet::from_iter(used), allowed, "{name}");
        assert!(allowed.is_subset(&earlier), "{name} uses a package that is listed after it");
        earlier.insert(name.to_owned());
    }
}

/// Whether the code has an item, a field or a string of that name.
fn defines(code: &str, name: &str) -> bool {
    let (words, keywords) = (Vec::from_iter(words(code)), ["struct", "enum", "trait", "type", "fn", "const", "mod"]);
    words.windows(2).any(|pair| keywords.contains(&pair[0]) && pair[1] == name)
        || [format!(" {name}: "), format!("\"{name}\"")].iter().any(|it| code.contains(it))
}

fn exists(packages: &[Package], name: &str) -> bool {
    let mut modules = packages.iter().flat_map(|package| &package.modules);
    if let Some((owner, item)) = name.rsplit_once("::") {
        let is_of_owner = |path: &[String], code| words(owner).all(|it| path.contains(&it.into()) || defines(code, it));
        return modules.any(|(path, code)| is_of_owner(path, code) && defines(code, item));
    }
    let folders = packages.iter().map(|package| root().join(&package.folder)).chain([root()]);
    let is_path = folders.map(|it| it.join(name)).any(|path| path.exists() || path.with_added_extension("rs").exists());
    is_path || modules.any(|(_, code)| defines(code, name))
}

#[test]
fn every_path_and_name_on_the_page_exists() {
    let (page, packages) = (page(), packages());
    let prose: String = page.split("```").step_by(2).collect();
    assert_eq!(Vec::from_iter(quoted(&prose).filter(|name| !exists(&packages, name))), [""; 0]);
    for name in ["run/absent.rs", "Absent", "Kind::Absent", "track::Catalogue"] {
        assert!(!exists(&packages, name), "{name}");
    }
}
