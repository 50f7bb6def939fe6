//! The kernels against plain twins, on matrices too small for any cap to bite.

use proptest::prelude::*;

use super::*;
use crate::matrix::{BinaryMatrix, ColumnIx};
use crate::testing::seeded;

fn matrices() -> impl Strategy<Value = BinaryMatrix> {
    let rows = prop::collection::vec(prop::collection::vec((0..12u32).prop_map(ColumnIx), 0..5), 1..40);
    rows.prop_map(|rows| rows.into_iter().collect())
}

fn cosine(space: &Space, a: u32, b: u32) -> f32 {
    space.row(a).flat_map(|x| space.row(b).filter(move |y| y.0 == x.0).map(move |y| x.1 * y.1)).sum()
}

fn reassign(matrix: &BinaryMatrix, standings: &mut [Standing], groups: &mut Groups) {
    let (space, postings) = (&Space::new(matrix), matrix.transpose());
    let rows_with = &|word| postings.line(ColumnIx::new(word));
    Assigner { space, rows_with, crowding: Crowding::default() }.reassign(standings, groups);
}

/// The logarithm of how likely each group is to have written the row, if it has any of its words.
fn likelihoods(matrix: &BinaryMatrix, groups: &Groups, row: usize, favoured: Option<u32>) -> Vec<(u32, f32)> {
    let lines: Vec<_> = matrix.lines().collect();
    let members = |group| lines.iter().zip(&groups.of_row).filter(move |it| *it.1 == Some(group)).map(|it| it.0);
    let uses = |word, group| members(group).filter(|words| words.contains(word)).count() as f32;
    let of_group = |group: u32| {
        let counts = lines[row].iter().map(|word| uses(word, group)).filter(|&count| count > 0.0);
        let own = |count: f32| f32::from(groups.of_row[row] == Some(group) && count < assign::SMALL_COUNTS as f32);
        let evidence = counts.map(|count| ((count - own(count)) / assign::SMOOTHING).ln_1p()).reduce(|a, b| a + b)?;
        let words =
            members(group).map(|words| words.len() as f32).sum::<f32>() + assign::SMOOTHING * matrix.width() as f32;
        let prior = Crowding::default().size_power() * (members(group).count() as f32).ln();
        let bonus = if favoured == Some(group) { assign::LOYALTY } else { 0.0 };
        Some((group, evidence + prior + bonus - lines[row].len() as f32 * words.ln()))
    };
    (0..groups.count as u32).filter_map(of_group).collect()
}

/// Joins the most alike pair until none is alike enough. `None` where rounding could decide.
fn average_link(space: &Space, sizes: &[usize]) -> Option<Vec<u32>> {
    let mut target: Vec<u32> = (0..sizes.len() as u32).collect();
    loop {
        let rows = |group: u32| {
            (0..).zip(&target).filter(move |it| *it.1 == group).map(|it| (it.0, sizes[it.0 as usize] as f32))
        };
        let mean = |a, b| {
            let pairs = rows(a).flat_map(|x| rows(b).map(move |y| (cosine(space, x.0, y.0), x.1 * y.1)));
            let (sum, weight) = pairs.fold((0.0, 0.0), |(sum, all), (cosine, weight)| {
                (sum + if cosine > merge::UNRELATED { cosine * weight } else { 0.0 }, all + weight)
            });
            sum / weight
        };
        let pairs = (0..sizes.len() as u32).flat_map(|b| (0..b).map(move |a| (a, b)));
        let mut alike: Vec<_> = pairs.map(|(a, b)| (mean(a, b), a, b)).filter(|it| it.0 > merge::ALIKE).collect();
        alike.sort_by(|x, y| y.0.total_cmp(&x.0));
        match alike[..] {
            [] => return Some(target),
            [first, second, ..] if first.0 - second.0 < 1e-4 => return None,
            [(_, a, b), ..] => target.iter_mut().filter(|group| **group == b).for_each(|group| *group = a),
        }
    }
}

#[test]
fn a_row_of_very_many_words_is_linked_by_its_rare_ones() {
    let common = || (0..300).map(ColumnIx);
    let rare = |row: u32| [ColumnIx(300 + row / 2)];
    let matrix: BinaryMatrix = (0..20).map(|row| common().chain(rare(row))).collect();
    let graph = neighbours::graph(&Space::new(&matrix), &(0..20).collect::<Vec<_>>());
    (0..20).for_each(|row| assert!(graph.of(row)[0].iter().any(|link| link.0 as usize == row ^ 1), "{row}"));
}

#[test]
fn a_stray_use_of_a_word_is_no_evidence_unless_many_groups_share_the_word() {
    // Each large group has the word 30 times. Group 0 has it once, and is favoured by a row that has nothing else.
    let place_of_that_row = |large_groups: u32| {
        let rows = [vec![vec![ColumnIx(0)]; 2], vec![(0..8).map(ColumnIx).collect(); 30 * large_groups as usize]];
        let matrix: BinaryMatrix = rows.concat().into_iter().collect();
        let of_row =
            [None, Some(0)].into_iter().chain((1..=large_groups).flat_map(|group| [Some(group); 30])).collect();
        let mut groups = Groups { of_row, count: 3 };
        let mut standings = vec![Standing { favoured: Some(0), is_sure: false }; matrix.height()];
        reassign(&matrix, &mut standings, &mut groups);
        groups.of_row[0]
    };
    assert_eq!([1, 2].map(place_of_that_row), [Some(1), Some(0)]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn links_weigh_their_cosines_and_hold_the_three_nearest(matrix in matrices()) {
        let (space, rows) = (Space::new(&matrix), (0..matrix.height() as u32).collect::<Vec<_>>());
        let graph = neighbours::graph(&space, &rows);
        for &row in &rows {
            let mut links = graph.of(row as usize)[0].to_vec();
            prop_assert!(links.iter().all(|&(other, weight)| other != row && (weight - cosine(&space, row, other)).abs() < 1e-3));
            prop_assert!(links.iter().all(|&(other, weight)| graph.of(other as usize)[1].contains(&(row, weight))));
            let mut all: Vec<_> = rows.iter().filter(|&&other| other != row).map(|&other| cosine(&space, row, other)).collect();
            all.sort_by(|a, b| b.total_cmp(a));
            links.sort_by(|a, b| b.1.total_cmp(&a.1));
            for (rank, cosine) in all.into_iter().take(3).enumerate() {
                prop_assert!((links.get(rank).map_or(0.0, |link| link.1) - cosine).abs() < 1e-3);
            }
        }
    }

    #[test]
    fn a_row_goes_to_its_likeliest_group(matrix in matrices(), places in prop::collection::vec([prop::option::of(0..7u32), prop::option::of(0..7u32)], 40)) {
        let places = &places[..matrix.height()];
        let before = Groups { of_row: places.iter().map(|it| it[0]).collect(), count: 7 };
        let mut standings: Vec<_> = places.iter().map(|it| Standing { favoured: it[1], is_sure: false }).collect();
        let mut after = before.clone();
        reassign(&matrix, &mut standings, &mut after);
        for (row, standing) in standings.iter().enumerate() {
            let mut scores = likelihoods(&matrix, &before, row, standing.favoured);
            scores.sort_by(|a, b| b.1.total_cmp(&a.1));
            let chosen = scores.iter().find(|it| Some(it.0) == after.of_row[row]);
            prop_assert_eq!(chosen.is_some(), !scores.is_empty());
            if let Some(chosen) = chosen {
                let lead = scores[0].1 - scores.get(1).map_or(f32::MIN, |it| it.1);
                prop_assert!(scores[0].1 - chosen.1 < 0.01);
                prop_assert!(standing.is_sure == (lead >= assign::SURE_LEAD) || (lead - assign::SURE_LEAD).abs() < 0.01);
            }
        }
    }

    #[test]
    fn groups_join_by_average_link_or_down_to_a_count(
        rows in prop::collection::vec((prop::collection::vec((0..14u32).prop_map(ColumnIx), 2..7), 1..9usize), 2..9),
    ) {
        let (matrix, sizes): (BinaryMatrix, Vec<_>) = (rows.iter().map(|it| it.0.clone()).collect(), rows.iter().map(|it| it.1).collect());
        let space = Space::new(&matrix);
        let plainly = average_link(&space, &sizes);
        prop_assume!(plainly.is_some());
        let mut copies = Members::default();
        for (row, &size) in (0..).zip(&sizes) {
            copies.items.extend(std::iter::repeat_n(row, size));
            copies.end_list();
        }
        let targets = |rule, fewest| joining::targets(sizes.len(), &merge::joins(&Profiles::of(&space, &copies), &copies, &vec![false; sizes.len()], rule, fewest));
        prop_assert_eq!(targets(Rule::Alike(ALIKE), 0).into_iter().collect::<Option<Vec<_>>>(), plainly);
        for count in 1..=sizes.len() {
            let left: std::collections::BTreeSet<_> = targets(Rule::Cheapest, count).into_iter().flatten().collect();
            prop_assert_eq!(left.len(), count);
        }
    }
}
