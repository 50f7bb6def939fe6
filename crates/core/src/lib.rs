//! Explained clusters of posts, meter readings and prices over sliding windows.

#[doc(hidden)]
pub mod cluster;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod fits;
#[doc(hidden)]
pub mod kinds;
#[doc(hidden)]
pub mod matrix;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod pool;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod tables;
#[cfg(test)]
mod testing;
#[doc(hidden)]
pub mod track;
#[doc(hidden)]
pub mod window;

pub use error::Error;
pub use kinds::posts::Dictionary;
pub use settings::Settings;
