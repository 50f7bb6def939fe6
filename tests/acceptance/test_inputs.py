"""Files from utilities and from other programs, and input past the limits."""

import resource
import subprocess
import zipfile

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

GIGABYTE = 1 << 30
ROWS = "select id, event_time::varchar, cluster_id, round(total_kwh, 6) from members order by all"


@pytest.mark.parametrize(
    ("name", "settings", "kwh"),
    [
        ("fluvius_be", ["timezone=Europe/Brussels", "source.filter.Register=Offtake Day,Offtake Night"], 1462.321),
        ("enedis_fr", ["timezone=Europe/Paris", "meters.unit=W", "meters.stamp=end"], 5830.467),
        ("enel_it_wide", ["timezone=Europe/Rome"], 269.281),
    ],
)
def test_an_export_needs_no_setting_for_its_layout(fitstream, tables, data, tmp_path, name, settings, kwh):
    options = [f"--set={setting}" for setting in [*settings, "window.size=all"]]
    fitstream("run", "--kind=meters", "--input", data / f"meters/exports/{name}.csv", "--output", tmp_path, *options)
    output = tables(tmp_path)
    assert output.sql("from rejects").fetchall() == []
    assert output.sql("select sum(total_kwh) from members").fetchall() == [(pytest.approx(kwh),)]


def test_other_programs_files_give_the_same_rows(fitstream, tables, data, tmp_path):
    frame = pandas.read_csv(data / "meters/campus-spring-2020.csv.gz", parse_dates=["timestamp"]).head(20_000)
    zoned = frame.assign(timestamp=frame["timestamp"].dt.tz_localize("Asia/Tokyo"))
    writers = {
        "plain.csv": lambda path: frame.to_csv(path, index=False),
        "german.csv": lambda path: frame.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False),
        "us.txt": lambda path: frame.to_csv(path, sep="\t", date_format="%m/%d/%y %I:%M %p", encoding="utf-16"),
        "array.json": lambda path: frame.to_json(path, orient="records", date_format="iso", indent=2),
        "pandas.parquet": lambda path: frame.astype({"meter_id": "category", "kwh": "float32"}).to_parquet(path),
        "brotli.parquet": lambda path: frame.to_parquet(path, compression="brotli"),
        "packed.zip": lambda path: frame.to_csv(path, index=False),
        "book.xlsx": lambda path: frame.to_excel(path, index=False, startrow=2),
        "wide.csv": lambda path: frame.pivot(index="timestamp", columns="meter_id", values="kwh").to_csv(path),
        "dataset": lambda path: frame.to_parquet(path, partition_cols=["meter_id"]),
        "local-int96.parquet": lambda path: frame.to_parquet(path, use_deprecated_int96_timestamps=True),
        "zoned-int96.parquet": lambda path: zoned.to_parquet(path, use_deprecated_int96_timestamps=True),
        # Spark leaves no Arrow schema in its files.
        "spark.parquet": lambda path: zoned.to_parquet(path, use_deprecated_int96_timestamps=True, store_schema=False),
        "polars.parquet": lambda path: polars.from_pandas(frame).write_parquet(path),
        "duckdb.parquet": lambda path: (
            duckdb.from_df(frame).select("meter_id, timestamp, kwh::decimal(9, 3) as kwh").to_parquet(str(path))
        ),
    }
    rows = {}
    for name, write in writers.items():
        write(tmp_path / name)
        output = tmp_path / f"out-{name}"
        fitstream("run", "--kind=meters", "--set=timezone=Asia/Tokyo", "--input", tmp_path / name, "--output", output)
        rows[name] = tables(output).sql(ROWS).fetchall()
        assert rows[name] == rows["plain.csv"], name
    assert len(rows["plain.csv"]) > 500


@pytest.mark.parametrize(
    ("name", "options", "query", "answer"),
    [
        ("comma-elsewhere.csv", ["--kind=meters"], "select sum(total_kwh) from members", 12.345),
        ("own-fields.jsonl", ["--kind=posts", "--set=fields.text=message"], "select sum(accepted) from intake", 10),
        (
            "spark-int96.parquet",
            ["--kind=posts", "--set=timezone=America/New_York"],
            "select hour(min(event_time)) from members",
            12,
        ),
    ],
)
def test_a_file_that_invites_a_wrong_guess_is_read_right(
    fitstream, tables, data, tmp_path, name, options, query, answer
):
    fitstream("run", *options, "--input", data.parent / "inputs" / name, "--output", tmp_path)
    assert tables(tmp_path).sql(query).fetchall() == [(pytest.approx(answer),)]


def run_capped(binary, folder):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (GIGABYTE, GIGABYTE))

    command = [binary, "run", "--kind=posts", "--threads=2", "--input=input"]
    return subprocess.run(command, cwd=folder, preexec_fn=cap, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    ("start", "filler"),
    [(b"", b"x"), (b"", b","), (b'{"text":"', b"x"), (b'[{"text":"', b"x"), (b'id,text\n1,"', b"x"), (b"", b"[")],
)
def test_a_line_of_a_gigabyte_is_refused_in_little_memory(binary, tmp_path, start, filler):
    megabyte = pyarrow.compress(filler * (1 << 20), "zstd", asbytes=True)
    (tmp_path / "input").write_bytes(pyarrow.compress(start, "zstd", asbytes=True) + megabyte * 1024)
    done = run_capped(binary, tmp_path)
    assert (done.returncode, "16 MiB" in done.stderr) == (1, True), done.stderr


def test_a_gigabyte_of_long_records_without_times_is_read_in_less(binary, tmp_path):
    record = pyarrow.compress(b'{"text":"ferry","extra":"' + b"x" * 15_000_000 + b'"}\n', "zstd", asbytes=True)
    (tmp_path / "input").write_bytes(record * 80)
    done = run_capped(binary, tmp_path)
    assert (done.returncode, "80 accepted" in done.stdout) == (0, True), done.stderr


def test_a_huge_parquet_cell_is_refused_before_it_is_unpacked(binary, tmp_path):
    table = pyarrow.table({"text": ["x" * (300 << 20)]})
    pyarrow.parquet.write_table(table, tmp_path / "input", compression="zstd", write_statistics=False)
    done = run_capped(binary, tmp_path)
    assert (done.returncode, "256 MiB" in done.stderr) == (1, True), done.stderr


def test_the_values_in_the_names_of_folders_are_unescaped(fitstream, tables, tmp_path):
    frame = pandas.DataFrame({"id": [1, 2], "text": "ferry", "town": ["Zürich/See", None]})
    frame.to_parquet(tmp_path / "in", partition_cols=["town"])
    fitstream("run", "--kind=posts", "--set=group_by=town", "--input", tmp_path / "in", "--output", tmp_path / "out")
    found = tables(tmp_path / "out").sql("select id, group_key from members order by id").fetchall()
    assert found == [("1", "Zürich/See"), ("2", "")]


def with_a_large_part(path, part, start, filler, megabytes):
    """A workbook from pandas in which one part is replaced, or a plain archive of that part."""
    others = {}
    if part.startswith("xl/"):
        pandas.DataFrame({"text": ["ferry"]}).to_excel(path.with_suffix(".xlsx"), index=False)
        with zipfile.ZipFile(path.with_suffix(".xlsx")) as book:
            others = {name: book.read(name) for name in book.namelist() if name != part}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in others.items():
            archive.writestr(name, content)
        with archive.open(part, "w", force_zip64=True) as file:
            file.write(start)
            for _ in range(megabytes):
                file.write(filler * ((1 << 20) // len(filler)))


SHEET, STRINGS, STYLES = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/styles.xml"
A_CELL = b'<worksheet><sheetData><row><c t="inlineStr"><is>'


@pytest.mark.parametrize(
    ("part", "start", "filler", "megabytes", "limit"),
    [
        ("posts.csv", b"text\n", b"a\n", 1025, "1 GiB"),
        (SHEET, b"<worksheet><sheetData>", b"<row/>", 257, "256 MiB"),
        (SHEET, A_CELL + b"<t>", b"x", 200, "1 MiB"),
        (SHEET, A_CELL, b"<r><t>" + b"x" * 1000 + b"</t></r>", 200, "1 MiB"),
        (STRINGS, b"<sst>", b"<si><t>x</t></si>", 97, "96 MiB"),
        (STYLES, b"<styleSheet><cellXfs>", b"<xf/>", 5, "4 MiB"),
    ],
    ids=["zip", "sheet", "text", "pieces", "shared", "styles"],
)
def test_an_archive_past_its_limit_is_refused_in_little_memory(binary, tmp_path, part, start, filler, megabytes, limit):
    with_a_large_part(tmp_path / "input", part, start, filler, megabytes)
    done = run_capped(binary, tmp_path)
    assert (done.returncode, f"limit of {limit}" in done.stderr) == (1, True), done.stderr
