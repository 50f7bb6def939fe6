//! Tells topics from chatter: groups that mean nothing, and rows that fit nothing.
//!
//! Any rows can be grouped around one word that they happen to share. In a topic they go on to
//! share others, more often than the rest of the window has them.

use super::crowding::Crowding;
use super::space::{Members, Postings, Space};
use super::sparse::keep_heaviest;
use super::sums::{Sums, in_parts};
use super::surprise::{LEADING_WORDS, is_beyond_chance};
use super::{BANNER_SHARE, FEWEST_ROWS_OF_A_BANNER, SUBJECT_SHARE};
use crate::matrix::{ColumnIx, Features};

/// The depth from which a group is a topic. Topics are mostly above 0.2, and chatter is about 0.1.
const DEEP: f32 = 0.15;
/// A stream with a smaller share of its rows in shallow groups has little chatter, and is judged more mildly.
const CHATTY_SHARE: f32 = 0.15;
const MILDEST: f32 = 0.5;
/// What a cluster of the previous window needs of the depth, so that it does not flicker.
const ESTABLISHED: f32 = 0.8;
/// A word makes a topic by itself if the share of the group that has it, times the group's share of its uses, is this.
const OWN_WORD: f32 = 0.35;
/// A subject is in so many of a group's rows at least. The group has this share of its uses, unless it is a banner.
const FEWEST_ROWS_OF_A_SUBJECT: f32 = 5.0;
const OWNED: f32 = 0.8;
const ROWS_OF_A_SMALL_GROUP: f32 = 100.0;
/// See [`Bond::evidence`]. At 1, a row's words just make up for how many groups there were to choose from.
const EVIDENCE: f32 = 0.3;
const EVIDENCE_AMONG_CHATTER: f32 = 2.5;

/// What a member shares with the others.
#[derive(Clone, Copy)]
pub struct Bond {
    /// Whether it has a word that many of them have, and that is no everyday word.
    pub has_subject: bool,
    /// How much likelier they are to write its words than the window is, over what it takes to single out a group
    /// of their size. Both are logarithms. One word alone is no evidence.
    pub evidence: f32,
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
    /// Its leading word if that is a subject, and how many of its rows have that.
    pub subject: Option<(ColumnIx, f32)>,
}

/// `postings` is the transpose of `space`.
pub fn cohesions(
    space: &Space,
    postings: &Postings,
    features: &Features,
    groups: &Members,
    crowding: Crowding,
) -> Vec<Cohesion> {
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
        let lift = |word: &ColumnIx| {
            let (inside, all) = counts(word.0);
            (inside - 1.0) * per_other * window / (all - 1.0).max(1.0)
        };
        let is_subject = |word: &ColumnIx| {
            let (inside, all) = counts(word.0);
            inside >= FEWEST_ROWS_OF_A_SUBJECT.max(SUBJECT_SHARE * size)
                && (inside >= OWNED * all || all >= BANNER_SHARE * window)
        };

        let (mut shared, mut length, mut bonds) = (0.0, 0.0, Vec::with_capacity(members.len()));
        for words in rows() {
            let (mut sum, mut best, mut has_subject, mut odds) = (0.0, 0.0f32, false, 1.0f32);
            for word in words {
                let share = beyond_chance(word);
                (sum, best, length) = (sum + share, best.max(share), length + 1.0);
                has_subject |= is_subject(word);
                odds *= lift(word).max(1.0).midpoint(1.0);
            }
            shared += sum - best;
            let evidence = if sum > best { odds.ln() / (window / size).ln().max(1.0) } else { 0.0 };
            bonds.push(Bond { has_subject, evidence });
        }
        let subject = lead.copied().map(ColumnIx).filter(is_subject).map(|word| (word, with_lead));
        sums.drain().count();
        let depth = shared / (size * length).sqrt().max(1.0);
        let is_real = depth >= crowding.depth_beyond_doubt()
            || is_beyond_chance(&leading, postings, space.words.count(), choices);
        let is_hashtag = lead.is_some_and(|&word| features.name(word as usize).starts_with('#'));
        let is_banner =
            with_lead >= BANNER_SHARE * window || (is_hashtag && with_lead >= size / 2.0) || (is_own && is_real);
        let has_banner = is_banner && with_lead >= FEWEST_ROWS_OF_A_BANNER;
        let hashtag = lead.filter(|_| is_hashtag && with_lead >= FEWEST_ROWS_OF_A_BANNER).copied().map(ColumnIx);
        Cohesion { fits, bonds, depth: if is_real { depth } else { 0.0 }, has_banner, hashtag, subject }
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

impl Cohesion {
    fn passes(&self, depth: f32) -> bool {
        self.has_banner || self.depth >= depth
    }

    /// `is_established` if it holds a cluster of the previous window.
    pub fn is_topic(&self, chattiness: Chattiness, is_established: bool) -> bool {
        self.passes(DEEP * chattiness.0.max(MILDEST) * if is_established { ESTABLISHED } else { 1.0 })
    }
}

/// From 0, where all groups are deep, to 1.
#[derive(Clone, Copy, Default)]
pub struct Chattiness(f32);

impl Chattiness {
    pub fn of(groups: &[Cohesion]) -> Self {
        let all: usize = groups.iter().map(|group| group.fits.len()).sum();
        let shallow: usize = groups.iter().filter(|group| !group.passes(DEEP)).map(|group| group.fits.len()).sum();
        Self((shallow as f32 / all.max(1) as f32 / CHATTY_SHARE).min(1.0))
    }

    pub fn is_high(self) -> bool {
        self.0 >= 1.0
    }

    /// What a member needs that lacks its group's subject. Among chatter, some row shares two words with any small group.
    pub fn least_evidence(self, group_size: usize) -> f32 {
        let doubt = self.0 * (ROWS_OF_A_SMALL_GROUP / group_size as f32).min(1.0);
        EVIDENCE + doubt * doubt * (EVIDENCE_AMONG_CHATTER - EVIDENCE)
    }
}
