//! Tells topics from chatter: groups that mean nothing, and rows that fit nothing.
//!
//! Any rows can be grouped around one word that they happen to share. In a topic they go on to
//! share others, more often than the rest of the window has them.

use super::space::{Members, Postings, Space};
use super::sparse::keep_heaviest;
use super::sums::{Sums, in_parts};
use super::surprise::{LEADING_WORDS, is_beyond_chance};
use super::{BANNER_SHARE, SUBJECT_SHARE};
use crate::matrix::{ColumnIx, Features};

/// The depth from which a group is a topic. Topics are mostly above 0.2, and chatter is about 0.1.
const DEEP: f32 = 0.15;
/// Below this depth a group must also pass a test of significance, for few words and many rows give noise some depth.
const BEYOND_DOUBT: f32 = 0.35;
/// A stream with a smaller share of its rows in shallow groups has little chatter, and is judged more mildly.
const CHATTY_SHARE: f32 = 0.15;
const MILDEST: f32 = 0.5;
/// What a cluster of the previous window needs of the depth, so that it does not flicker.
const ESTABLISHED: f32 = 0.8;
const FEWEST_ROWS_OF_A_BANNER: f32 = 10.0;
/// A word makes a topic by itself if the share of the group that has it, times the group's share of its uses, is this.
const OWN_WORD: f32 = 0.35;
/// A member's best word is incidental if under this share of the others have it, and its other words add under `LITTLE`.
const INCIDENTAL_SHARE: f32 = 0.1;
const LITTLE: f32 = 0.1;
const FEWEST_ROWS_OF_A_SUBJECT: f32 = 5.0;

/// What a member shares with the others.
#[derive(Clone, Copy, PartialEq)]
pub enum Bond {
    /// Hardly more than one word, which few of them have.
    Incidental,
    SomeWords,
    /// A word that many of them have, and that is no everyday word.
    Subject,
}

/// How well a group holds together.
pub struct Cohesion {
    /// For each member, its cosine to the sum of the others.
    pub fits: Vec<f32>,
    pub bonds: Vec<Bond>,
    /// What a member shares with the others beyond its best word, on average. Zero if chance could explain it.
    depth: f32,
    /// Whether one word makes it a topic: a hashtag, one that is too common here to be an everyday word, or its own.
    has_banner: bool,
    /// A hashtag that leads it. Its rows are a topic even if chatter has gathered around them.
    pub hashtag: Option<ColumnIx>,
}

/// `postings` is the transpose of `space`.
pub fn cohesions(space: &Space, postings: &Postings, features: &Features, groups: &Members) -> Vec<Cohesion> {
    // How many words are common enough for a group to form around.
    let choices = space.uses.iter().filter(|&&rows| rows as usize >= super::FEWEST_ROWS).count();
    let cohesion = |members: &[u32], sums: &mut Sums| {
        let rows = || members.iter().map(|&row| space.words(row).iter().filter(|&&word| !space.is_muted(word)));
        let (fits, leading) = fits(space, members, sums);

        rows().for_each(|words| sums.extend(words.map(|word| (word.0, 1.0))));
        let (size, window) = (members.len() as f32, space.words.count() as f32);
        let (per_other, per_outsider) = ((size - 1.0).max(1.0).recip(), (window - size + 1.0).recip());
        let counts = |word: u32| (sums.get(word), space.uses[word as usize] as f32);
        let beyond_chance = |word: &ColumnIx| {
            let (inside, all) = counts(word.0);
            ((inside - 1.0) * per_other - (all - inside) * per_outsider).max(0.0).sqrt()
        };
        let (lead, (with_lead, all_with_lead)) =
            (leading.first(), leading.first().map_or((0.0, 1.0), |&it| counts(it)));
        let is_own = with_lead * with_lead >= OWN_WORD * size * all_with_lead;
        let is_subject = |word: &ColumnIx| {
            let (inside, all) = counts(word.0);
            inside >= FEWEST_ROWS_OF_A_SUBJECT.max(SUBJECT_SHARE * size)
                && (2.0 * inside >= all || all >= BANNER_SHARE * window)
        };

        let (mut shared, mut length, mut bonds) = (0.0, 0.0, Vec::with_capacity(members.len()));
        for words in rows() {
            let (mut sum, mut best, mut has_subject) = (0.0, 0.0f32, false);
            for word in words {
                let share = beyond_chance(word);
                (sum, best, length) = (sum + share, best.max(share), length + 1.0);
                has_subject |= is_subject(word);
            }
            shared += sum - best;
            bonds.push(match () {
                () if has_subject => Bond::Subject,
                () if best * best < INCIDENTAL_SHARE && sum - best < LITTLE => Bond::Incidental,
                () => Bond::SomeWords,
            });
        }
        sums.drain().count();
        let depth = shared / (size * length).sqrt().max(1.0);
        let is_real = depth >= BEYOND_DOUBT || is_beyond_chance(&leading, postings, space.words.count(), choices);
        let is_hashtag = lead.is_some_and(|&word| features.name(word as usize).starts_with('#'));
        let is_banner =
            with_lead >= BANNER_SHARE * window || (is_hashtag && with_lead >= size / 2.0) || (is_own && is_real);
        let has_banner = is_banner && with_lead >= FEWEST_ROWS_OF_A_BANNER;
        let hashtag = lead.filter(|_| is_hashtag && with_lead >= FEWEST_ROWS_OF_A_BANNER).copied().map(ColumnIx);
        Cohesion { fits, bonds, depth: if is_real { depth } else { 0.0 }, has_banner, hashtag }
    };
    let parts = in_parts(groups.count(), space.width(), |some, sums| {
        some.map(|group| cohesion(groups.get(group), sums)).collect::<Vec<_>>()
    });
    parts.into_iter().flatten().collect()
}

/// Each member's cosine to the sum of the others, and the leading words of that sum.
pub fn fits(space: &Space, members: &[u32], sums: &mut Sums) -> (Vec<f32>, Vec<u32>) {
    space.rows(members).for_each(|row| sums.extend(row));
    let mut fits: Vec<f32> =
        space.rows(members).map(|row| row.map(|(word, weight)| weight * sums.get(word)).sum()).collect();
    let square = sums.square() as f32;
    let mut words: Vec<_> = sums.drain().filter(|&(word, _)| !space.is_muted(ColumnIx(word))).collect();
    keep_heaviest(&mut words, 0, LEADING_WORDS);
    words.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    for fit in &mut fits {
        *fit = ((*fit - 1.0) / (square - 2.0 * *fit + 1.0).max(1.0).sqrt()).clamp(0.0, 1.0);
    }
    (fits, words.into_iter().map(|(word, _)| word).collect())
}

/// Which groups are topics.
pub fn topics(groups: &[Cohesion], established: &[bool]) -> Vec<bool> {
    let passes = |group: &Cohesion, depth| group.has_banner || group.depth >= depth;
    let all: usize = groups.iter().map(|group| group.fits.len()).sum();
    let shallow: usize = groups.iter().filter(|group| !passes(group, DEEP)).map(|group| group.fits.len()).sum();
    let least = DEEP * (shallow as f32 / all.max(1) as f32 / CHATTY_SHARE).clamp(MILDEST, 1.0);
    let needed = established.iter().map(|&old| if old { ESTABLISHED * least } else { least });
    groups.iter().zip(needed).map(|(group, depth)| passes(group, depth)).collect()
}
