fitstream run --kind prices --input $FITSTREAM_DATA/prices/sp500-2016.csv.gz --output market \
  --set window.size=all --set cluster.count=11
fitstream show market
fitstream score market --labels $FITSTREAM_DATA/prices/sp500-labels.csv --label-field sector
