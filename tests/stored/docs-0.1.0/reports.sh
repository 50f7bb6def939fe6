fitstream run --kind meters --input $FITSTREAM_DATA/meters/campus-spring-2020.csv.gz --output campus
fitstream report campus --html campus.html
fitstream report campus --from 2020-03-01 --to 2020-04-01 --html march.html
