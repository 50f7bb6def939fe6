//! What every clusterer takes and gives.

use serde::{Deserialize, Serialize};

use crate::fits::Selection;
use crate::matrix::{ColumnIx, Patterns};
use crate::model::{Reason, Text};

/// A way to cluster.
///
/// The result depends on `input` alone: not on the number of threads, on hash order or on a clock.
/// Any input is taken, an empty one too; patterns that cannot be clustered get a reason.
pub trait Clusterer: Send + Sync {
    fn cluster(&self, input: &Input) -> Clustering;

    /// The bytes that it takes for a matrix of this shape, beyond what grows in step with a window.
    /// They never fall as the matrix grows.
    fn workspace(&self, rows: usize, columns: usize) -> usize;
}

pub struct Input<'a> {
    pub patterns: &'a Patterns,
    pub selection: &'a Selection,
    /// The previous window's clusters.
    pub previous: &'a [Signature],
    /// For each pattern, which of `previous` held it. Empty if none can have.
    pub previous_labels: &'a [Option<Label>],
    /// The story of each of `previous`, or none at all.
    pub previous_stories: &'a [StoryLabel],
}

/// A cluster's number within one window. It lasts no longer; see [`crate::track`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Label(pub u32);

impl Label {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A story's number within one window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoryLabel(pub u32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// A higher score is a better fit.
    In {
        label: Label,
        score: f32,
    },
    Out(Reason),
}

impl Placement {
    pub fn label(self) -> Option<Label> {
        match self {
            Self::In { label, .. } => Some(label),
            Self::Out(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clustering {
    /// One for each pattern.
    pub placements: Vec<Placement>,
    /// One for each label. Every label has at least one pattern.
    pub signatures: Vec<Signature>,
    /// One for each label, numbered from zero. Empty if each cluster is a story of its own.
    pub stories: Vec<StoryLabel>,
    /// The feature values that the whole window is about, and that describe no cluster. Ascending.
    pub backdrop: Vec<ColumnIx>,
    /// A point for each pattern, or none at all.
    pub coordinates: Vec<Option<[f32; 2]>>,
}

impl Clustering {
    pub fn story_of_each(&self) -> Vec<StoryLabel> {
        let own = (0..self.signatures.len() as u32).map(StoryLabel);
        if self.stories.is_empty() { own.collect() } else { self.stories.clone() }
    }
}

/// What a cluster is like, in terms that hold in any window: weights by feature key, in key order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature(pub Vec<(Text, f32)>);
