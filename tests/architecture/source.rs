//! The workspace's source as modules, and which of them name which.
//!
//! It reads text, and relies on rustfmt's layout. Tests are left out: they may use anything.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The names that lead from a package's root to a module or an item.
pub type ModulePath = Vec<String>;

pub struct Package {
    /// Its `src`, from the root of the workspace.
    pub folder: String,
    /// Each file's code, without comments and tests.
    pub modules: BTreeMap<ModulePath, String>,
}

pub fn root() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

pub fn packages() -> Vec<Package> {
    let crates = fs::read_dir(root().join("crates")).unwrap().map(|entry| entry.unwrap().file_name());
    let folders = crates.map(|name| format!("crates/{}/src", name.display())).chain(["src".to_owned()]);
    let package = |folder: String| {
        let mut package = Package { folder, modules: BTreeMap::new() };
        package.read(&root().join(&package.folder).join("lib.rs"), Vec::new());
        package
    };
    folders.map(package).collect()
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

impl Package {
    /// Such as `crates/core`, or `src` for the command.
    pub fn name(&self) -> &str {
        self.folder.trim_end_matches("/src")
    }

    fn read(&mut self, file: &Path, module: ModulePath) {
        let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        for (at, line) in lines.iter().enumerate() {
            let Some((_, name)) = line.strip_suffix(';').and_then(|line| line.split_once("mod ")) else { continue };
            let mut attributes = lines[..at].iter().rev().take_while(|line| line.starts_with("#["));
            if words(name).eq([name]) && !attributes.any(|line| words(line).any(|word| word == "test")) {
                let child = [&module[..], &[name.to_owned()]].concat();
                let path = root().join(&self.folder).join(child.join("/"));
                self.read(
                    &if path.join("mod.rs").exists() { path.join("mod.rs") } else { path.with_extension("rs") },
                    child,
                );
            }
        }
        self.modules.insert(module, lines.join("\n"));
    }

    /// Pairs of a module and one whose items it uses. To pass an item on with `pub use` is no use of it.
    pub fn imports(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut imports = BTreeSet::new();
        for (module, code) in &self.modules {
            let own_code = code.split(';').filter(|it| !is_export(it)).collect::<Vec<_>>().join(";");
            let used = |path: &ModulePath| words(&own_code).any(|word| word == path[path.len() - 1]);
            for path in paths(&own_code).into_iter().chain(exports(code).filter(used)) {
                imports.extend(self.home(module, &path).map(|home| (module.clone(), home)));
            }
        }
        imports.retain(|(from, to)| from != to);
        imports
    }

    /// The module that defines what `path` names in `module`, unless that is outside the package.
    fn home(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let mut here = module.to_vec();
        for (at, name) in path.iter().enumerate() {
            let child = [&here[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => here.clear(),
                "super" => drop(here.pop()),
                "self" => {}
                _ if self.modules.contains_key(&child) => here = child,
                _ if at == 0 => return None,
                _ => {
                    let mut imported = self.modules[&here].split(';').filter(|it| is_use(it)).flat_map(paths);
                    let source = imported.find(|path| path.last() == Some(name));
                    // An exported macro is named from the root, wherever it is written.
                    let of_macro =
                        self.modules.iter().find(|(_, code)| code.contains(&format!("macro_rules! {name} ")));
                    let own = of_macro.map_or(&here, |(module, _)| module).clone();
                    return source.map_or(Some(own), |source| self.home(&here, &source));
                }
            }
        }
        Some(here)
    }
}

fn is_use(statement: &str) -> bool {
    is_export(statement) || statement.lines().any(|line| line.starts_with("use "))
}

fn is_export(statement: &str) -> bool {
    statement.lines().any(|line| line.starts_with("pub") && words(line).take(3).any(|word| word == "use"))
}

fn exports(code: &str) -> impl Iterator<Item = ModulePath> {
    code.split(';').filter(|it| is_export(it)).flat_map(paths)
}

/// Every path of two names or more. `a::{b, c}` gives `a::b` and `a::c`.
fn paths(code: &str) -> Vec<ModulePath> {
    let (mut found, mut groups, mut path) = (Vec::new(), Vec::<ModulePath>::new(), ModulePath::new());
    let mut rest = code;
    while let Some(start) = rest.find(|it: char| it.is_alphabetic() || it == '}') {
        if rest[start..].starts_with('}') {
            groups.pop();
            rest = &rest[start + 1..];
            continue;
        }
        let name = words(&rest[start..]).next().unwrap();
        rest = &rest[start + name.len()..];
        if path.is_empty() {
            path = groups.last().cloned().unwrap_or_default();
        }
        path.push(name.to_owned());
        if rest.starts_with("::{") {
            groups.push(std::mem::take(&mut path));
        } else if !rest.strip_prefix("::").is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
            found.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
        }
    }
    found
}
