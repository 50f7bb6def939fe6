"""fitstream beside its peers and beside itself, as ratios in one run. See docs/methods/performance.md."""

import argparse
import tempfile
from pathlib import Path

import posts
import series
import streams
import table

USUAL = (
    *(table.kinds, table.queries),
    *(posts.bertopic, posts.kmeans, posts.fits, posts.step, posts.scaling),
    *(series.campus, series.homes, series.tickers),
    *(streams.backlog, streams.latency, streams.shards),
)
SLOW = (posts.decoding, posts.spill, posts.rate, series.fleet)


def main() -> None:
    parts = {part.__name__: part for part in USUAL + SLOW}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all but the last {len(SLOW)}")
    for part in [parts[name] for name in parser.parse_args().parts] or USUAL:
        print(f"== {part.__name__}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))


if __name__ == "__main__":
    main()
