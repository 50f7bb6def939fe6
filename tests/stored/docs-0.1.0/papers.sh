head -n 24142 $FITSTREAM_DATA/posts/crisis-events.jsonl > tweets.jsonl
fitstream run config/paper-tweets.toml --input tweets.jsonl --output paper
fitstream score paper --labels tweets.jsonl
