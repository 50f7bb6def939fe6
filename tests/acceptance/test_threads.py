"""Results do not depend on the threads, in windows that are large enough to be shared out. The data is synthetic."""

import duckdb
import pyarrow.parquet
import pytest
from servers import settings

# The last stage to be shared out is the encoding of `members`, from its second row group of 65,536 rows.
# The others start at 10,000 rows or fewer, at 256 meters, and at 64 clusters.
FEWEST_ROWS, FEWEST_METERS, FEWEST_TOPICS = 70_000, 256, 64

# Half an hour of posts on 200 topics. Each has words of its topic's eight, and two of 5,000 that any may have.
POSTS = """
create macro word(number) as 'zq' || translate(number::text, '0123456789', 'bcdfghjklm') || 'o';
create table input as
select
    n as id,
    timestamp '2024-03-01 10:00' + to_milliseconds(n * 15) as created_at,
    array_to_string(
        [word(hash(n) % 200 * 8 + hash(n, k) % 8) for k in range(5)]
        || [word(10000 + hash(k, n, n) % 5000) for k in range(2)],
        ' '
    ) as text
from range(120000) posts(n)
"""
# Five weeks of hourly readings. A meter is on for nine hours from a time of its own, and now and then by chance.
METERS = """
create table input as
select
    'm' || meter as meter,
    timestamp '2024-01-04' + to_hours(hour) as time,
    if((hour + 4 * (meter % 6)) % 24 < 9 or hash(meter, hour) % 50 = 0, 6, 2) + hash(hour, meter) % 100 / 100 as kwh
from range(2600) meters(meter), range(35 * 24) hours(hour)
"""
CASES = {
    "one window of posts": ("posts", POSTS, settings(window__size="all"), 1),
    "sliding posts": ("posts", POSTS, settings(window__size="20m", window__slide="10m"), 2),
    "sliding meters": ("meters", METERS, settings(window__size="28d", window__slide="7d"), 2),
}


def window_files(output):
    tables = ("windows", "clusters", "members", "features")
    return {file.relative_to(output): file.read_bytes() for it in tables for file in output.glob(f"{it}/*/*.parquet")}


@pytest.mark.parametrize("case", CASES)
def test_one_thread_and_several_write_the_same_bytes(case, fitstream, tables, tmp_path):
    kind, query, window, large_windows = CASES[case]
    duckdb.connect().execute(f"{query}; copy input to '{tmp_path}/input.csv'")
    for threads in (1, 3, 8):
        places = ["--input", tmp_path / "input.csv", "--output", tmp_path / f"out-{threads}"]
        fitstream("run", "--kind", kind, *places, *window, "--threads", threads)

    output = tables(tmp_path / "out-1")
    large = output.sql(f"select cluster_count from windows where row_count >= {FEWEST_ROWS}").fetchall()
    assert len(large) == large_windows
    assert min(large)[0] >= (FEWEST_TOPICS if kind == "posts" else 2)
    if kind == "meters":
        assert output.sql("select count(distinct entity) from members").fetchall()[0][0] >= FEWEST_METERS
    # Only the last window of a file is encoded on all threads.
    assert pyarrow.parquet.read_metadata(max(tmp_path.glob("out-1/members/*/*.parquet"))).num_row_groups >= 2

    expected = window_files(tmp_path / "out-1")
    for threads in (3, 8):
        found = window_files(tmp_path / f"out-{threads}")
        assert found.keys() == expected.keys()
        assert [str(name) for name in expected if found[name] != expected[name]] == []
