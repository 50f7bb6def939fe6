fitstream init posts > posts.toml
FITSTREAM_WINDOW__SIZE=1h fitstream check posts.toml --set window.slide=10m
