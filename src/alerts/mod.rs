//! Sending alerts to webhooks and Kafka topics: after their commit, at least once, and beside the streams.
//!
//! A commit leaves a note for each alert and destination. A sender removes it once the destination has the alert.

mod channel;
mod message;
mod notes;
mod sender;
mod settings;

pub use notes::notes_of;
pub use sender::{Post, send_in_the_background, send_what_waits};
pub use settings::{AlertSettings, Destination, Target};
