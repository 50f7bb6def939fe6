//! The layouts of one kind, and finding the one that a record has.

use std::sync::Once;

use itertools::Itertools;

use super::{Condition, Layout, NoticeRule};
use crate::error::{Error, Result};
use crate::model::{KindName, Value};

/// Each one's folder, which is its kind or `any`, its name and its text.
const BUILT_IN: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/layouts.rs"));
/// As `source.layout`, turns all layouts off.
const NONE: &str = "none";
/// The letters of ASCII, and one for all else.
const CLASSES: usize = 27;
const MOST_LAYOUTS: usize = u128::BITS as usize;

pub struct Layouts {
    /// The user's come first.
    all: Vec<(Layout, Once)>,
    /// By the first and the last letter of a name: the telling names that it may be, each with its layout's bit. Most
    /// records have no layout, and this tells so at the cost of two bytes for each field.
    signs: Vec<Vec<(String, u128)>>,
    /// The one that `source.layout` names.
    forced: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Match<'a> {
    pub layout: &'a Layout,
    pub notice: Option<&'a NoticeRule>,
    told: &'a Once,
}

impl Match<'_> {
    /// Names the layout in the log, the first time that it is taken for a record. A stream of any source may have a stray notice.
    pub fn tell(self) {
        let Layout { name, description, .. } = self.layout;
        let colon = if description.is_empty() { "" } else { ": " };
        if self.notice.is_none() {
            self.told.call_once(|| tracing::info!("took the layout {name}{colon}{description}"));
        }
    }
}

impl Layouts {
    /// `own` layouts replace built-in ones of the same name. `chosen` is the setting `source.layout`.
    pub fn new(kind: KindName, own: &[Layout], chosen: Option<&str>) -> Result<Self> {
        let is_wanted = |folder: &str, name: &str| {
            ["any", kind.as_str()].contains(&folder) && own.iter().all(|layout| layout.name != name)
        };
        let built_in = BUILT_IN.iter().filter(|(folder, name, _)| is_wanted(folder, name)).map(|(_, name, text)| {
            Layout::parse(name, text).map_err(|why| Error::input(format_args!("the built-in layout {name}"), why))
        });
        let own = own.iter().filter(|layout| layout.kind.is_none_or(|own| own == kind)).cloned().map(Ok);
        let mut all: Vec<Layout> = own.chain(built_in).collect::<Result<_>>()?;
        if all.len() > MOST_LAYOUTS {
            let problem = format!("with the built-in ones, {kind} have over the limit of {MOST_LAYOUTS} layouts");
            return Err(Error::setting("source.layouts", problem));
        }
        let forced = match chosen {
            None => None,
            Some(NONE) => {
                all.clear();
                None
            }
            Some(name) => Some(all.iter().position(|layout| layout.name == name).ok_or_else(|| {
                let names: Vec<_> = all.iter().map(|layout| layout.name.as_str()).collect();
                Error::setting("source.layout", format!("{name:?} is not {NONE}, nor one of {}", names.join(", ")))
            })?),
        };
        Ok(Self::of(all, forced))
    }

    pub fn none() -> Self {
        Self::of(Vec::new(), None)
    }

    fn of(all: Vec<Layout>, forced: Option<usize>) -> Self {
        let mut signs = vec![Vec::new(); CLASSES * CLASSES];
        for (at, layout) in all.iter().enumerate() {
            let paths = layout.conditions().flat_map(Condition::telling_names);
            // A path begins with the name of a field, and a flattened table has it as one name.
            let names = paths.flat_map(|path| path.split('.').next().into_iter().chain([&**path]));
            names.unique().for_each(|name| signs[sign_of(name)].push((name.to_owned(), 1 << at)));
        }
        Self { all: all.into_iter().map(|layout| (layout, Once::new())).collect(), signs, forced }
    }

    pub fn all(&self) -> impl Iterator<Item = &Layout> {
        self.all.iter().map(|(layout, _)| layout)
    }

    /// The layouts that fit a record, the preferred first. `is_row` is asked only if a layout needs to know.
    #[inline]
    pub fn matching<'s>(&'s self, fields: &Value, is_row: impl Fn() -> bool) -> impl Iterator<Item = Match<'s>> {
        let mut possible = 0;
        for (name, _) in fields.entries() {
            for (telling, bit) in &self.signs[sign_of(name)] {
                possible |= if Value::same_name(name, telling) { *bit } else { 0 };
            }
        }
        std::iter::from_fn(move || {
            while possible != 0 {
                let (layout, told) = &self.all[possible.trailing_zeros() as usize];
                possible &= possible - 1;
                let holds = |when: &Condition| when.holds(fields) && (!when.table || is_row());
                if holds(&layout.when) {
                    return Some(Match { layout, notice: None, told });
                }
                if let notice @ Some(_) = layout.notice.iter().find(|notice| holds(&notice.when)) {
                    return Some(Match { layout, notice, told });
                }
            }
            None
        })
    }

    /// The layout that all messages have, by the settings.
    pub fn forced(&self, fields: &Value) -> Option<Match<'_>> {
        let (layout, told) = &self.all[self.forced?];
        let notice = layout.notice.iter().find(|notice| notice.when.holds(fields) && !layout.when.holds(fields));
        Some(Match { layout, notice, told })
    }
}

/// Names that are alike have the same sign, whatever their case, spaces and brackets.
#[inline]
fn sign_of(name: &str) -> usize {
    let class = |byte: Option<u8>| byte.filter(u8::is_ascii_alphabetic).map_or(0, |letter| usize::from(letter & 0x1f));
    let mut signs = name.bytes().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    let first = signs.next();
    class(first) * CLASSES + class(signs.next_back().or(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_layout_parses_and_says_what_it_is() {
        for (folder, name, text) in BUILT_IN {
            assert!(*folder == "any" || folder.parse::<KindName>().is_ok(), "{folder}");
            let layout = Layout::parse(name, text).unwrap_or_else(|why| panic!("{name}: {why}"));
            assert!(!layout.description.is_empty(), "{name}");
        }
    }
}
