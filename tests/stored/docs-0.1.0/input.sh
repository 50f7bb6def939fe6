fitstream run --kind meters --input $FITSTREAM_DATA/meters/exports/fluvius_be.csv --output out-fluvius \
  --set timezone=Europe/Brussels --set 'source.filter.Register=Offtake Day,Offtake Night'
