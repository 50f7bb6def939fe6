"""The sizing that the docs give, on the inputs of `benches/memory.py`."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "benches"))
import memory


def test_a_million_posts_in_one_window_take_400_bytes_each(binary, data, tmp_path, tables):
    memory.write_posts(tmp_path / "input", data, memory.POSTS, distinct=True)
    peak = memory.peak_bytes(binary, "posts", tmp_path / "input", memory.ONE_WINDOW)
    [(rows, distinct)] = tables(tmp_path / "out").sql("select row_count, matrix_rows from windows").fetchall()
    assert rows == 1_000_000 and distinct > 850_000
    assert peak <= 400 * rows


def test_28_days_of_10_000_meters_take_50_bytes_a_reading(binary, data, tmp_path, tables):
    memory.write_meters(tmp_path / "input", data, memory.METERS, memory.DAYS, by_time=True)
    peak = memory.peak_bytes(binary, "meters", tmp_path / "input")
    assert tables(tmp_path / "out").sql("select max(row_count) from windows").fetchall() == [(280_000,)]
    assert peak <= 50 * 280_000 * 24
