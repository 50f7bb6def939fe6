//! Files as people bring them.
