fitstream run --kind records --input $FITSTREAM_DATA/prices/sp500-labels.csv --output sectors
fitstream show sectors
