//! Input as people bring it.

mod tables;
