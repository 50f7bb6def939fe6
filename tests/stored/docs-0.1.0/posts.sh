fitstream run --kind posts --input $FITSTREAM_DATA/posts/boxing-night.jsonl --output night --set window.size=30m --set window.slide=5m
fitstream show night
fitstream run --kind posts --input $FITSTREAM_DATA/posts/ja-headlines.jsonl --output headlines --set words.dictionary=/usr/share/mecab/dic/ipadic
