//! Seeded synthetic streams for the demo. Nothing in them is real.

pub mod meters;
pub mod posts;
pub mod prices;

/// A stream, in time order, and what it takes to run it.
pub struct Synthetic {
    /// What the stream holds, in a sentence for the user.
    pub about: &'static str,
    /// TOML with `kind` and any other settings, but no source or output.
    pub settings: &'static str,
    pub messages: Vec<Message>,
}

pub struct Message {
    pub key: String,
    pub value: String,
}
