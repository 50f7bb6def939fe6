//! Tells topics from chatter: groups that mean nothing, and rows that fit nothing.

use super::space::{Groups, Space};
use super::sparse::{Sums, in_parts};
use super::tune;

/// How well a group holds together.
pub struct Cohesion {
    /// For each member, its cosine to the sum of the others.
    pub fits: Vec<f32>,
    pub is_topic: bool,
}

pub fn cohesion(space: &Space, members: &[Vec<u32>], established: &[bool]) -> Vec<Cohesion> {
    let parts = in_parts(members.len(), space.width, |groups, sums| {
        groups.map(|group| measure(space, &members[group], established[group], sums)).collect::<Vec<_>>()
    });
    parts.into_iter().flatten().collect()
}

fn measure(space: &Space, members: &[u32], _established: bool, sums: &mut Sums) -> Cohesion {
    members.iter().for_each(|&row| sums.add_scaled(space.row(row), 1.0));
    let dots: Vec<f32> =
        members.iter().map(|&row| space.row(row).iter().map(|&(word, weight)| weight * sums.get(word)).sum()).collect();
    let square: f32 = sums.drain().map(|(_, sum)| sum * sum).sum();
    let fits: Vec<f32> =
        dots.iter().map(|dot| ((dot - 1.0) / (square - 2.0 * dot + 1.0).max(1.0).sqrt()).clamp(0.0, 1.0)).collect();
    let mean = fits.iter().sum::<f32>() / fits.len() as f32;
    Cohesion { is_topic: mean >= tune!("MEAN", 0.12), fits }
}

pub fn dump(space: &Space, groups: &Groups, input: &super::Input) {
    if let Ok(path) = std::env::var("T_DUMP") {
        let rows: Vec<Vec<u32>> = space.rows.lines().map(|l| l.iter().map(|e| e.0).collect()).collect();
        let names: Vec<_> = input.patterns.features.iter().map(|f| &f.name).collect();
        std::fs::write(path, serde_json::to_string(&(rows, &groups.of_row, names, &input.patterns.weights)).unwrap())
            .unwrap();
    }
}
