cargo run --release -- demo    # a synthetic stream through an embedded Kafka broker
cargo test
cargo install --locked --path .
fitstream demo --print > posts.jsonl
fitstream run --kind posts --input posts.jsonl --output out
fitstream show out
fitstream report out --html report.html
