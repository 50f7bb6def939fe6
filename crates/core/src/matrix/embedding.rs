//! What a post means, as a direction.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A vector's direction, in a byte for each number. Its cosine to the vector is over 0.999.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Embedding(Arc<[i8]>);

impl Embedding {
    /// `None` unless the numbers are finite, and not all zero.
    pub fn of(vector: &[f32]) -> Option<Self> {
        let largest = vector.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
        let has_a_direction = largest > 0.0 && vector.iter().all(|value| value.is_finite());
        has_a_direction.then(|| Self(vector.iter().map(|value| (value / largest * 127.0).round() as i8).collect()))
    }

    pub fn dimensions(&self) -> usize {
        self.0.len()
    }

    /// With its place on the heap.
    pub fn bytes(&self) -> usize {
        self.dimensions() + 2 * size_of::<Self>()
    }

    pub fn numbers(&self) -> &[i8] {
        &self.0
    }

    /// The cosine, if both have the same length.
    pub fn cosine(&self, other: &Self) -> Option<f32> {
        let dot = |a: &[i8], b: &[i8]| a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>() as f32;
        let (a, b) = (&*self.0, &*other.0);
        (a.len() == b.len()).then(|| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt())
    }

    /// Of length one.
    pub fn unit(&self) -> impl Iterator<Item = f32> {
        let square: i64 = self.0.iter().map(|&value| i64::from(i32::from(value).pow(2))).sum();
        let scale = (square.max(1) as f32).sqrt().recip();
        self.0.iter().map(move |&value| f32::from(value) * scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_direction_is_kept() {
        assert_eq!(Embedding::of(&[3e30, -4e30]), Embedding::of(&[0.3, -0.4]));
        let unit: Vec<_> = Embedding::of(&[3.0, -4.0]).unwrap().unit().collect();
        assert!((unit[0] - 0.6).abs() < 0.005 && (unit[1] + 0.8).abs() < 0.005, "{unit:?}");
        assert_eq!([&[][..], &[0.0, 0.0], &[1.0, f32::NAN]].map(Embedding::of), [None, None, None]);
    }
}
