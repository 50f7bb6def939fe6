fitstream init posts > posts.toml
fitstream demo --print > posts.jsonl
fitstream produce posts.jsonl --kind posts --brokers localhost:9092 --topic posts
fitstream check posts.toml --connect
fitstream run posts.toml --until-end
