//! From series to the vectors that are clustered: representation, normalisation, reduction.

use std::num::NonZeroUsize;

use super::{mean, reduce};
use crate::matrix::Vectors;
use crate::settings::{Normalisation, Reduction, Representation, SeriesSettings};

const USUAL_BLOCK: usize = 15;
/// A stretch with a smaller norm is flat, and must not have its rounding errors blown up.
const FLAT_NORM: f64 = 1e-12;

pub struct Steps {
    representation: Representation,
    normalisation: Normalisation,
    block: usize,
    reduction: Reduction,
}

impl Steps {
    pub fn new(settings: &SeriesSettings, representation: Representation, normalisation: Normalisation) -> Self {
        Self {
            representation: settings.representation.unwrap_or(representation),
            normalisation: settings.normalisation.unwrap_or(normalisation),
            block: settings.block.map_or(USUAL_BLOCK, NonZeroUsize::get),
            reduction: settings.reduction.unwrap_or(Reduction::None),
        }
    }

    pub fn vectors<'a>(&self, series: impl Iterator<Item = &'a [f64]>) -> Vectors {
        let normalised: Vectors = series.map(|series| self.normalised(series)).collect();
        match self.reduction {
            _ if normalised.width() == 0 => normalised,
            Reduction::None => normalised,
            Reduction::Pca(components) => reduce::principal_components(&normalised, components.get()),
            Reduction::Aggregate(length) => reduce::block_means(&normalised, length.get()),
            Reduction::Fourier(coefficients) => reduce::fourier(&normalised, coefficients.get()),
        }
    }

    fn normalised(&self, series: &[f64]) -> Vec<f64> {
        let mut values = match self.representation {
            Representation::Raw => series.to_vec(),
            Representation::Derivative => series.windows(2).map(|pair| pair[1] - pair[0]).collect(),
        };
        match self.normalisation {
            Normalisation::None => {}
            Normalisation::Global => normalise(&mut values),
            Normalisation::Piecewise => values.chunks_mut(self.block).for_each(normalise),
        }
        if self.reduction != Reduction::None {
            // Zero is the mean once normalised. Without that, it would be a crash to a price of nothing.
            let filling = Some(mean(values.iter().copied()))
                .filter(|mean| self.normalisation == Normalisation::None && !mean.is_nan());
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = filling.unwrap_or(0.0));
        }
        values
    }
}

/// To mean 0 and norm 1, where the norm of a stretch with gaps is scaled to its full length.
fn normalise(values: &mut [f64]) {
    let centre = mean(values.iter().copied());
    let norm = (mean(values.iter().map(|value| (value - centre).powi(2))) * values.len() as f64).sqrt();
    for value in values.iter_mut().filter(|value| !value.is_nan()) {
        *value = if norm > FLAT_NORM { (*value - centre) / norm } else { 0.0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_normalised_apart_and_a_flat_or_lone_one_is_zeros() {
        let settings = SeriesSettings { block: NonZeroUsize::new(4), ..SeriesSettings::default() };
        let steps = Steps::new(&settings, Representation::Derivative, Normalisation::Piecewise);
        let values = steps.normalised(&[0.0, 9.0, 0.0, 9.0, 0.0, 1.0, 2.0, 3.0, 4.0, 9.0]);
        assert_eq!(values, [0.5, -0.5, 0.5, -0.5, 0.0, 0.0, 0.0, 0.0, 0.0]);
    }
}
