//! Prints the vector of each line of standard input as JSON: `encode MODEL < texts.txt`.

use fitstream_core::Encoder;
use fitstream_meaning::Model;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::open(&std::env::args().nth(1).ok_or("name a model")?, None)?;
    let texts = std::io::read_to_string(std::io::stdin())?;
    let vectors = model.encode(&texts.lines().collect::<Vec<_>>())?;
    Ok(serde_json::to_writer(std::io::BufWriter::new(std::io::stdout()), &vectors)?)
}
