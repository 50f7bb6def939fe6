fitstream run --kind meters --input $FITSTREAM_DATA/meters/campus-spring-2020.csv.gz --output campus
fitstream show campus --window 2020-02-17
fitstream explain campus b0/2020-03-24
fitstream run --kind meters --input $FITSTREAM_DATA/meters/exports/enedis_fr.csv --output home \
  --set timezone=Europe/Paris --set meters.unit=W --set meters.stamp=end
fitstream run --kind meters --input $FITSTREAM_DATA/meters/exports/enel_it_wide.csv --output shapes \
  --set series.normalisation=global --set cluster.count=3
python benches/meters.py target/release/fitstream $FITSTREAM_DATA/meters/campus-2019-2020.csv.gz
