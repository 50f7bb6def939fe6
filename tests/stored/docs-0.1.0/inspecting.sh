fitstream run --kind posts --input $FITSTREAM_DATA/posts/boxing-night.jsonl --output night --set window.size=30m --set window.slide=5m
fitstream show night
fitstream show night --window "2017-08-27 04:30" --top 50
fitstream show night --cluster 3
fitstream explain night 901671081748070400
fitstream run --kind posts --input $FITSTREAM_DATA/posts/tweet-89.jsonl --output tweets
fitstream score tweets --labels $FITSTREAM_DATA/posts/tweet-89.jsonl
fitstream run --kind prices --input $FITSTREAM_DATA/prices/sp500-2016.csv.gz --output stocks --set window.size=all
fitstream score stocks --labels $FITSTREAM_DATA/prices/sp500-labels.csv --label-field sector
fitstream sweep --kind posts --input $FITSTREAM_DATA/posts/tweet-89.jsonl --coverage 0.9,0.99 --threshold 3,10,1% --labels $FITSTREAM_DATA/posts/tweet-89.jsonl
