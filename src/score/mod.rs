//! Comparing clusters with known labels.
