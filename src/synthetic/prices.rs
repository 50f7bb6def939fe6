//! Synthetic prices.

use super::Synthetic;

pub fn stream() -> Synthetic {
    Synthetic::default()
}
