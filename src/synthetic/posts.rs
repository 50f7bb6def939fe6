//! Synthetic posts.

use super::Synthetic;

pub fn stream() -> Synthetic {
    Synthetic::default()
}
