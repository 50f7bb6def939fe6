//! The floor for decoding: seconds to parse a JSON Lines file into `serde_json::Value`. `speed.py` runs it.

use std::time::Instant;

/// The same as the command's, or the floor would be too high.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("give a JSON Lines file")?;
    let text = std::fs::read_to_string(path)?;
    let started = Instant::now();
    for line in text.lines() {
        std::hint::black_box(serde_json::from_str::<serde_json::Value>(line)?);
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}
