"""Every message that advises a setting has a test that follows the advice."""

import io
import itertools
import json
import re
import shlex
import shutil
import subprocess
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import duckdb
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions
from deltalake import DeltaTable
from runs import Job
from servers import wait_until

ROOT = Path(__file__).parents[2]

TOTALS = "select entity, round(sum(total), 6) from members group by all order by all"
DAYS = "select strftime(local_date, '%m-%d'), round(sum(total), 6) from members group by all order by all"
UNITS = "select entity, unit, round(sum(total), 6) from members group by all order by all"
CLUSTERED = "select count(cluster_id), round(sum(total), 6) from members"
TIMES = "select distinct id, strftime(event_time, '%m-%d %H:%M') from members order by all"
TEXTS = "select id, text from history_rows order by all"
SIZES = "select count(*) from members group by cluster_id having cluster_id is not null order by all"

METERS, PRICES, POSTS, RECORDS = (f"--kind={kind} window.size=all" for kind in ("meters", "prices", "posts", "records"))
SLIDING = "--kind=posts window.size=1h"
TEN, ELEVEN = "2024-03-01T10:00:00Z", "2024-03-01T11:00:00Z"


def table(header, *rows, hours=24, step=60, start="2024-03-01"):
    """Each row comes at each step. It is a template or a function of the time `t` and the step's number `n`."""
    times = [datetime.fromisoformat(start) + timedelta(minutes=at) for at in range(0, 60 * hours, step)]
    body = [row(t, n) if callable(row) else row.format(t=t, n=n) for n, t in enumerate(times) for row in rows]
    return "\n".join([header, *filter(None, body)]) + "\n"


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def workbook(sheets):
    """The least that makes an .xlsx file, from each sheet's name and its CSV."""
    content, numbered = io.BytesIO(), list(enumerate(sheets, 1))
    types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def links(sort, targets):
        each = (f'<Relationship Id="r{n}" Type="{types}/{sort}" Target="{it}"/>' for n, it in enumerate(targets, 1))
        return f"<Relationships>{''.join(each)}</Relationships>"

    with zipfile.ZipFile(content, "w") as book:
        book.writestr("[Content_Types].xml", "<Types/>")
        book.writestr("_rels/.rels", links("officeDocument", ["xl/workbook.xml"]))
        listed = "".join(f'<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>' for n, name in numbered)
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{types}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", links("worksheet", [f"worksheets/{n}.xml" for n, _ in numbered]))
        for n, name in numbered:
            cell = '<c t="inlineStr"><is><t>{}</t></is></c>'.format
            rows = "".join(f"<row>{''.join(map(cell, row.split(',')))}</row>" for row in sheets[name].splitlines())
            book.writestr(f"xl/worksheets/{n}.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>")
    return content.getvalue()


def shifts(t, _):
    """Six meters that work by day, and four by night."""
    return "\n".join(f"m{meter},{t},{5 if (8 <= t.hour < 20) == (meter < 6) else 1}" for meter in range(10))


def trends(t, n):
    """Thirty tickers that swing against twenty others."""
    swing = n * 7 % 5 - 2
    sides = [("A", swing)] * 30 + [("B", -swing)] * 20
    return "\n".join(f"{side}{it},{t:%F},{100 + 3 * move}" for it, (side, move) in enumerate(sides))


class Case(NamedTuple):
    """A run that brings advice, and the result of each way to follow it.

    `words` are in the message, and each is from one string of the source. In `arguments` and `ways`, KEY=VALUE is a
    setting. One that ends with * is taken from the message, which must spell it out; any other must be named there.
    A way is tried on the output that the first run left, unless it has --output, which the message must then advise.
    """

    words: list[str]
    arguments: str
    input: str | bytes
    query: str
    ways: dict[str, list]


CASES = {
    "text-with-a-likely-field": Case(
        ["; set {}"],
        POSTS,
        lines({"id": 1, "remark": "the ferry to the island is late again today"}),
        TEXTS,
        {"fields.text=*": [("1", "the ferry to the island is late again today")]},
    ),
    "text-in-a-field-that-needs-quotes": Case(
        ["; set {}"],
        POSTS,
        "id,What's on your mind?\n1,the ferry to the island is late again today\n",
        TEXTS,
        {"fields.text=*": [("1", "the ferry to the island is late again today")]},
    ),
    "text-in-an-object": Case(
        ["name the field inside it in fields.text"],
        POSTS,
        lines({"id": 1, "text": {"en": "late ferry", "de": "späte Fähre"}}),
        TEXTS,
        {"fields.text=text.de": [("1", "späte Fähre")]},
    ),
    "readings-without-a-time": Case(
        ["; name one in {setting}"],
        METERS,
        table("meter,at,kwh", lambda t, n: f"a,{1709251200 + 3600 * n},2"),
        DAYS,
        {"fields.time=at": [("03-01", 48)]},
    ),
    "posts-without-a-time": Case(
        ["the record has no time; name its field"],
        SLIDING,
        lines({"id": 1, "n": 1709287200, "text": "ferry"}),
        TIMES,
        {"fields.time=n": [("1", "03-01 10:00")], "window.size=a* --output=other": [("1", None)]},
    ),
    "a-time-of-day-alone": Case(
        ["holds no date; set fields.date"],
        POSTS,
        "id,n,time,text\n1,20240301,10:00,ferry\n",
        TIMES,
        {"fields.date=n": [("1", "03-01 10:00")]},
    ),
    "two-times": Case(
        ["several fields hold times", ", or set fields.time=none"],
        POSTS,
        f"id,Sent (web),Then seen,text\n1,{TEN},{ELEVEN},ferry\n",
        TIMES,
        {"fields.time=S*": [("1", "03-01 10:00")], "fields.time=n*": [("1", None)]},
    ),
    "two-dates-for-a-time-of-day": Case(
        ["several fields hold times", ", or set fields.time=none"],
        POSTS,
        "id,asked,closed,time,text\n1,2024-03-01,2024-03-05,10:00,ferry\n",
        TIMES,
        {"fields.date=*": [("1", "03-01 10:00")], "fields.time=*": [("1", None)]},
    ),
    "a-time-that-is-a-flag": Case(
        ["the time is neither text nor a number"],
        POSTS,
        lines({"id": 1, "time": True, "sent": TEN, "text": "ferry"}),
        TIMES,
        {"fields.time=sent": [("1", "03-01 10:00")]},
    ),
    "a-time-in-words": Case(
        ["check fields.time"],
        POSTS,
        lines({"id": 1, "time": "in the morning", "sent": TEN, "text": "ferry"}),
        TIMES,
        {"fields.time=sent": [("1", "03-01 10:00")]},
    ),
    "a-rounded-id": Case(
        ["export it as text, or set fields.id"],
        POSTS,
        "id,link,text\n1.43628E+18,p/1,ferry\n1.43628E+18,p/2,storm\n",
        TEXTS,
        {"fields.id=link": [("p/1", "ferry"), ("p/2", "storm")]},
    ),
    "an-id-that-is-an-object": Case(
        ["the id is neither text nor a number"],
        POSTS,
        lines({"id": {"site": "a", "number": 7}, "text": "ferry"}),
        TEXTS,
        {"fields.id=id.number": [("7", "ferry")]},
    ),
    "two-lists-of-records": Case(
        ["each hold records; choose one"],
        POSTS,
        lines({"asked": [{"id": 1, "text": "ferry"}], "told": [{"id": 2, "text": "storm"}]}),
        TEXTS,
        {"source.records=*": [("1", "ferry")]},
    ),
    "json-in-another-encoding": Case(
        ["is not UTF-8; for a file, set source.encoding"],
        SLIDING,
        lines({"id": 1, "time": TEN, "text": "café"}).encode("windows-1252"),
        TEXTS,
        {"source.encoding=windows-1252": [("1", "café")]},
    ),
    "utf-16-without-a-mark": Case(
        ["if it is UTF-16, set source.encoding"],
        POSTS,
        "id,text\n1,café\n".encode("utf-16le"),
        TEXTS,
        {"source.encoding=*": [("1", "café")]},
    ),
    "readings-without-a-header": Case(
        ["so the table has no header; name its columns"],
        METERS,
        table("", "17,{t:%F},{t:%R},0.5", "18,{t:%F},{t:%R},1.5").lstrip(),
        TOTALS,
        {"source.columns=*": [("17", 12), ("18", 36)]},
    ),
    "posts-without-a-header": Case(
        ["so the table has no header; name its columns"],
        POSTS,
        f"1,{TEN},the ferry is late\n2,{ELEVEN},a storm is coming\n",
        TIMES,
        {"source.columns=*": [("1", "03-01 10:00"), ("2", "03-01 11:00")]},
    ),
    "too-many-sheets": Case(
        ["sheets; choose some with source.sheet"],
        POSTS,
        workbook({f"s{n}": f"id,text\n{n},ferry" for n in range(501)}),
        TEXTS,
        {"source.sheet=s3,s500": [("3", "ferry"), ("500", "ferry")]},
    ),
    "too-many-values": Case(
        ["; choose some with records.fields"],
        RECORDS,
        lines(*({"id": n, "colour": "red", "trace": list(range(10_001))} for n in range(3))),
        "select id, features from members order by all",
        {"records.fields=colour": [(str(n), ["colour=red"]) for n in range(3)]},
    ),
    "a-sheet-that-is-left-out": Case(
        ["no totals, list them, as in"],
        METERS,
        workbook(
            {"Main": table("meter,time,kwh", "a,{t},1", step=15), "Gym": table("site,time,kwh", "b,{t},2", hours=3)}
        ),
        TOTALS,
        {"source.sheet=* --output=other": [("a", 96), ("b", 6)]},
    ),
    "a-day-in-a-row-without-a-header": Case(
        ["so the table has no header; name its columns"],
        METERS,
        table("", "a,{t:%F}" + ",0.5" * 96, hours=72, step=1440).lstrip(),
        TOTALS,
        {"source.columns=*": [("a", 144)]},
    ),
    "two-sorts-of-row-for-each-meter": Case(
        ["tells them apart", " on another output"],
        METERS,
        table("meter,time,band,kwh", 'a,{t},"Day, peak",1', "a,{t},Low,2", 'b,{t},"Day, peak",10', "b,{t},Low,20"),
        TOTALS,
        {"group_by=* --output=other": [("a", 72), ("b", 720)], "source.filter.*": [("a", 24), ("b", 240)]},
    ),
    "registers-of-import-and-export": Case(
        ["and its export look like running totals"],
        METERS,
        table("time,Import kWh,Export kWh", lambda t, n: f"{t},{3000 + 2 * n},{700 + n}", hours=25),
        TOTALS,
        {"meters.cumulative=t*": [("meter", 24)], "meters.cumulative=f*": [("meter", 25 * 2300 + 300)]},
    ),
    "a-25th-hour": Case(
        ["has no 25th hour"],
        METERS,
        "date,hour,kwh\n" + "".join(f"2024-10-27,{hour},1\n" for hour in range(1, 26)),
        DAYS,
        {"timezone=Europe/Madrid --output=other": [("10-27", 25)]},
    ),
    "tariffs-of-unknown-names": Case(
        ["; to add some up, list those in fields.value"],
        METERS,
        table("site,time,red,blue", "a,{t},1.5,2.5"),
        TOTALS,
        {"fields.value=red,blue": [("a", 96)]},
    ),
    "lists-whose-names-need-quotes": Case(
        ["each hold records; choose one"],
        POSTS,
        lines({"new posts": [{"id": 1, "text": "ferry"}], "old posts": [{"id": 2, "text": "storm"}]}),
        TEXTS,
        {"source.records=*": [("1", "ferry")]},
    ),
    "two-chats": Case(
        ["each chat numbers its own posts"],
        POSTS,
        lines(
            *({"id": chat, "type": "group", "messages": [{"id": 1, "date": TEN, "text": "ferry"}]} for chat in (7, 8))
        ),
        TEXTS,
        {"fields.id=*": [("7/1", "ferry"), ("8/1", "ferry")]},
    ),
    "utf-16-with-the-high-byte-first": Case(
        ["if it is UTF-16, set source.encoding"],
        POSTS,
        "id,text\n1,café\n".encode("utf-16be"),
        TEXTS,
        {"source.encoding=*": [("1", "café")]},
    ),
    "no-numbers": Case(
        ["no column holds numbers; name one"],
        METERS,
        lines(*({"meter": "a", "time": f"2024-03-01T{hour:02}:00Z", "got": {"x": 2, "y": 3}} for hour in range(24))),
        TOTALS,
        {"fields.value=got.y": [("a", 72)]},
    ),
    "two-columns-of-numbers": Case(
        ["several columns may hold the value", "set {each}"],
        METERS,
        table('site,time,"Hall, east",Bob\'s shop', "a,{t},1.5,2.5"),
        TOTALS,
        {"fields.value=*": [("a", 36)], "fields.columns=*": [("a Bob's shop", 60), ("a Hall, east", 36)]},
    ),
    "two-columns-of-prices": Case(
        ["several columns may hold the value", "set {each}"],
        PRICES,
        table("ticker,date,gold,tin", "X,{t:%F},1{n}.5,2{n}.5", hours=240, step=1440),
        "select entity, readings from members order by all",
        {"fields.value=*": [("X", 10)], "fields.columns=*": [("X gold", 10), ("X tin", 10)]},
    ),
    "many-columns-of-numbers": Case(
        ["list them in fields.columns"],
        METERS,
        table("site,time," + ",".join(f"hall_{it}" for it in "abcdefghijkmn"), "a,{t}" + ",1.5" * 12 + ",2.5"),
        TOTALS,
        {"fields.value=*": [("a", 36)], "fields.columns=hall_b,hall_n": [("a hall_b", 36), ("a hall_n", 60)]},
    ),
    "columns-for-open-dates": Case(
        ["set source.dates=day-first or source.dates=month-first"],
        METERS,
        table("time,01/02/2024,01/03/2024", "{t:%R},1,2"),
        DAYS,
        {"source.dates=d*": [("02-01", 24), ("03-01", 48)], "source.dates=m*": [("01-02", 24), ("01-03", 48)]},
    ),
    "open-dates": Case(
        ["has its day or its month first; set source.dates"],
        POSTS,
        "id,date,text\n1,01/03/2024,ferry\n",
        TIMES,
        {"source.dates=day-first": [("1", "03-01 00:00")], "source.dates=month-first": [("1", "01-03 00:00")]},
    ),
    "open-numbers": Case(
        ["has a fraction or thousands; set source.decimal"],
        METERS,
        table("meter,time,kwh", 'a,{t},"1,250"'),
        TOTALS,
        {"source.decimal=comma": [("a", 30)], "source.decimal=point": [("a", 30_000)]},
    ),
    "open-hours": Case(
        ["is the start or the end of its interval"],
        METERS,
        table("meter,date,hour,kwh", lambda t, n: f"a,{t:%F},{n},1" if n else "", hours=13),
        "select len(string_split(rtrim(slots, '?'), '')), total from members",
        {"meters.stamp=e*": [(12, 12)], "meters.stamp=s*": [(13, 12)]},
    ),
    "two-kinds-of-row": Case(
        ["tells them apart"],
        METERS,
        table("time,Tariff band,kwh", "{t},Band A,1", "{t},Band B,2"),
        TOTALS,
        {"fields.id=*": [("Band A", 24), ("Band B", 48)], "source.filter.*": [("meter", 24)]},
    ),
    "two-units-at-once": Case(
        ["which cannot be added; keep one kind of row"],
        METERS,
        table("meter,time,value,unit", lambda t, n: f"a,{t},{['1,m3', '2,kWh'][n % 2]}", hours=48, step=30),
        UNITS,
        {
            "source.filter.unit=m3": [("a", "m³", 48)],
            "fields.id=unit": [("kWh", "kWh", 96), ("m3", "m³", 48)],
            "group_by=unit --output=other": [("a", "kWh", 96), ("a", "m³", 48)],
        },
    ),
    "an-unknown-unit": Case(
        ["leave such rows out with source.filter"],
        METERS,
        table("meter,time,value,unit", "a,{t},2,units"),
        UNITS,
        {"meters.unit=kWh": [("a", "kWh", 48)]},
    ),
    "no-unit": Case(
        ["the input names no unit; took kWh"],
        METERS,
        table("meter,time,value", "a,{t},500"),
        UNITS,
        {"meters.unit=Wh --output=other": [("a", "kWh", 12)]},
    ),
    "a-register-of-power": Case(
        ["a register counts an amount"],
        f"{METERS} meters.cumulative=true",
        table("meter,time,kW", "a,{t},{n}", hours=25),
        UNITS,
        {"meters.unit=kWh --output=other": [("a", "kWh", 24)]},
    ),
    "readings-that-climb": Case(
        ["like those of a cumulative register"],
        METERS,
        table("meter,time,kwh", "a,{t},{n}", hours=49),
        TOTALS,
        {"meters.cumulative=t*": [("a", 48)], "meters.cumulative=f*": [("a", sum(range(49)))]},
    ),
    "an-hour-that-the-clocks-skip": Case(
        ["use a fixed timezone"],
        f"{METERS} timezone=Europe/Paris",
        table("meter,time,kwh", "a,{t},1", start="2024-03-31"),
        DAYS,
        {"timezone=+01:00 --output=other": [("03-31", 24)]},
    ),
    "an-hour-that-comes-twice": Case(
        ["if the clocks went back that night"],
        METERS,
        table("meter,time,kwh", "a,{t},1", lambda t, n: f"a,{t},2" * (n == 1), start="2024-10-27"),
        DAYS,
        {"timezone=Europe/London --output=other": [("10-27", 26)]},
    ),
    "readings-of-part-of-the-day": Case(
        ["known slots and are not clustered"],
        METERS,
        table("meter,time,kwh", lambda t, n: shifts(t, n) * (4 <= t.hour < 12), hours=48),
        CLUSTERED,
        {"meters.hours=04:00-12:00 --output=other": [(20, 480)]},
    ),
    "readings-far-apart": Case(
        ["known slots and are not clustered"],
        METERS,
        table("meter,time,kwh", shifts, hours=48, step=240),
        CLUSTERED,
        {"meters.slot=4h --output=other": [(20, 360)]},
    ),
    "power-that-is-logged-on-change": Case(
        ["known slots and are not clustered"],
        METERS,
        table("meter,time,kw", lambda t, n: shifts(t, n) * (t.hour in (0, 8, 20) and t.minute < 30), hours=72, step=10),
        "select count(cluster_id), round(sum(total), 6) from members where local_date = '2024-03-02'",
        {"meters.on_change=true --output=other": [(10, 720)]},
    ),
    "schedules-of-reduced-series": Case(
        ["cannot use [series]; choose"],
        f"{METERS} series.reduction=pca:2 cluster.method=schedules cluster.perplexity=20",
        table("meter,time,kwh", shifts, hours=24 * 5),
        SIZES,
        {f"cluster.method={it}": [(20,), (30,)] for it in ("agglomerative", "tsne-dbscan")},
    ),
    "a-graph-of-prices": Case(
        ["cannot compare series of prices; choose"],
        f"{PRICES} cluster.method=graph cluster.perplexity=20",
        table("ticker,date,close", trends, hours=24 * 30, step=1440),
        "select string_agg(distinct entity[1]), count(cluster_id) from members group by cluster_id order by all",
        {f"cluster.method={it}": [("A", 30), ("B", 20)] for it in ("agglomerative", "tsne-dbscan")},
    ),
    "schedules-of-records": Case(
        ["schedules is for meters; use"],
        f"{RECORDS} cluster.method=schedules cluster.perplexity=20",
        lines(*({"id": n} | {field: f"{field}{n < 30}" for field in "abcd"} for n in range(50))),
        SIZES,
        {f"cluster.method={it}": [(20,), (30,)] for it in ("graph", "classes", "agglomerative", "tsne-dbscan")},
    ),
    "no-kind": Case(
        ["is needed: posts, meters, prices or records"],
        "",
        "id,text\n1,ferry\n",
        TEXTS,
        {"--kind=posts": [("1", "ferry")]},
    ),
    "too-many-groups": Case(
        ["values of group_by; raise it"],
        f"{SLIDING} group_by=town window.max_groups=2",
        lines(*({"id": n, "time": TEN, "text": "ferry", "town": f"t{n}", "land": f"l{n % 2}"} for n in range(3))),
        "select distinct group_key, row_count from windows order by all",
        {
            "window.max_groups=3": [("t0", 1), ("t1", 1), ("t2", 1)],
            "group_by=land --output=other": [("l0", 2), ("l1", 1)],
        },
    ),
    "too-little-memory": Case(
        ["the open windows need more than", "raise it"],
        "--kind=posts window.size=1d window.max_memory=1MB",
        table("id,time,text", "{n},{t}," + "the ferry is late " * 100, step=1),
        "select count(distinct id) from members",
        {"window.max_memory=50MB": [(1440,)], "window.size=5m --output=other": [(1440,)]},
    ),
}


class Folder:
    """Runs of the command in a folder that has the file `input`."""

    def __init__(self, binary, path, content):
        self.binary, self.path = binary, path
        (path / "input").write_bytes(content.encode() if isinstance(content, str) else content)

    def command(self, *arguments, status=0, **options):
        """All that it says. With `status=None`, it may fail or not."""
        command = [self.binary, *(f"--set={it}" if re.match(r"\w[^=]*=", it) else it for it in arguments)]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True, timeout=120, **options)
        assert status in (None, done.returncode), f"{arguments}: {done.stderr}"
        return done.stdout + done.stderr

    def run(self, *arguments, **options):
        return self.command("run", "--input=input", *arguments, **options)

    def rows(self, query, output="out"):
        """A table of history is called history_NAME."""
        with duckdb.connect() as database:
            database.sql("set timezone = 'UTC'")
            for name in re.findall(r"from (\w+)", query):
                files = self.path / output / name.replace("_", "/") / "**/*.parquet"
                if name.startswith("history"):
                    database.register(name, DeltaTable(files.parents[1]).to_pyarrow_table(engine="datafusion"))
                else:
                    database.sql(f"create view {name} as from '{files}'")
            return database.sql(query).fetchall()

    def rejects(self):
        found = any(self.path.glob("out/rejects/*/*.parquet"))
        return "\n".join(detail for (detail,) in self.rows("select detail from rejects")) if found else ""


def advice(said, words):
    """The first line that has all the words. A {name} among them stands for anything."""
    patterns = [".*".join(map(re.escape, re.split(r"\{\w*\}", it))) for it in words]
    found = [line for line in said.splitlines() if all(re.search(it, line) for it in patterns)]
    assert found, f"no line has {words}: {said}"
    return found[0]


def spelled(message, start):
    """The message's first assignment that begins so, as a shell would pass it on."""
    start = re.escape(start)
    found = re.search(rf"(?<= )(?:'{start}[^']*'(?:\\''[^']*')*|{start}\S*?(?=[,;]?(?: |$)))", message)
    assert found, f"nothing begins with {start}: {message}"
    [assignment] = shlex.split(found[0])
    return assignment


def followed(message, step):
    if step.endswith("*"):
        return spelled(message, step[:-1])
    name = "another output" if step.startswith("--output") else re.match(r"[\w-]+(\.\w+)?", step)[0]
    assert name in message
    return step


@pytest.mark.parametrize(("name", "way"), [(name, way) for name, case in CASES.items() for way in case.ways])
def test_following_the_advice_gives_the_right_result(binary, tmp_path, name, way):
    case = CASES[name]
    folder, arguments = Folder(binary, tmp_path, case.input), case.arguments.split()
    message = advice(f"{folder.run(*arguments, status=None)}\n{folder.rejects()}", case.words)
    said = folder.run(*arguments, *(followed(message, step) for step in way.split()))
    assert folder.rows(case.query, "other" if "--output" in way else "out") == case.ways[way], f"{message}\n{said}"
    assert message not in said


FOLLOWED_BELOW = []


def follows(*words):
    """For advice that does not fit the table. The test gets the words, to find its message by."""
    FOLLOWED_BELOW.extend(words)
    return pytest.mark.parametrize("words", [words], ids=[""])


def posts(first, last):
    """One a minute."""
    start = datetime(2024, 3, 1)
    return lines(*({"id": n, "time": f"{start + timedelta(minutes=n)}", "text": "ferry"} for n in range(first, last)))


COUNT = "select count(distinct id) from members"


@follows("{back}, or use another output", "set it back", ", or pass --change-settings to apply it from here on")
@pytest.mark.parametrize(
    ("step", "output", "features"),
    [
        ("records.fields=colour", "out", ["colour=red"]),
        ("--output=other", "other", ["shape=round"]),
        ("--change-settings", "out", ["shape=round"]),
    ],
)
def test_each_way_past_a_changed_setting(binary, tmp_path, words, step, output, features):
    def records(time):
        return lines(*({"id": f"{time}{n}", "time": time, "colour": "red", "shape": "round"} for n in range(3)))

    job = ["--kind=records", "window.size=1h", "window.slide=1h"]
    folder = Folder(binary, tmp_path, records(TEN))
    folder.run(*job, "records.fields=colour")
    folder = Folder(binary, tmp_path, records(ELEVEN))
    message = advice(folder.run(*job, "records.fields=shape", status=2), words)
    folder.run(*job, "records.fields=shape", followed(message, step))
    assert folder.rows("select features from members where hour(event_time) = 11", output) == [(features,)] * 3


@follows("leave it unset")
def test_a_setting_that_the_output_lacks_is_left_unset(binary, tmp_path, words):
    Folder(binary, tmp_path, posts(0, 60)).run(*SLIDING.split())
    folder = Folder(binary, tmp_path, posts(120, 180))
    advice(folder.run(*SLIDING.split(), "group_by=town", status=2), words)
    folder.run(*SLIDING.split())
    assert folder.rows(COUNT) == [(120,)]


def fortnight(binary, tmp_path, header, load):
    """One meter's hours from a Monday on."""
    rows = table(header, lambda t, _: f"a,{t},{load(t)}", hours=24 * 14, start="2024-03-04")
    return Folder(binary, tmp_path, rows)


@pytest.mark.parametrize(
    ("wrong", "right", "cost"),
    [
        ("meters.price=80", "meters.price.MWh=80", 80),
        ("meters.price=80", "meters.price.kWh=0.07", 70),
        ("meters.price.MWh=£80", "meters.price.MWh=80 meters.currency=£", 80),
        ("meters.price.MW=80", "meters.price.MWh=80", 80),
    ],
)
@follows("could be for a kWh or for a MWh", "the symbol goes into meters.currency", "is a rate; give the price of one")
def test_a_price_is_given_as_advised(binary, tmp_path, words, wrong, right, cost):
    # One MWh a week is used out of hours.
    folder = fortnight(binary, tmp_path, "meter,time,value", lambda t: int(t.weekday() == 5 and t.hour == 12))
    job = ["--kind=meters", "meters.unit=MWh", "window.size=14d", "window.slide=7d", "meters.zeros=off"]
    message = folder.run(*job, wrong, status=2)
    assert any(it in message for it in words), message
    folder.run(*job, *(followed(message, step) for step in right.split()))
    currency = "£" if "£" in right else None
    assert folder.rows("select round(cost_per_week, 6), currency from history_meters") == [(cost, currency)]


@follows("for other opening hours, set ")
def test_a_report_asks_for_the_opening_hours_of_a_night_shift(binary, tmp_path, words):
    folder = fortnight(binary, tmp_path, "meter,time,kwh", lambda t: 9 if t.hour < 6 else 1)

    def report(output, *more):
        folder.run(*METERS.split(), f"--output={output}", *more)
        folder.command("report", output, "--html=report.html")
        return re.sub(r"<[^>]*>", "", (tmp_path / "report.html").read_text())

    message = advice(report("out"), words)
    assert words[0] not in report("other", followed(message, "meters.open=Mon-Sun 00:00-06:00"))
    # Offices are closed for 118 hours a week, and this site for 126, in which it uses only its base load.
    waste = "select out_of_hours_per_week from history_meters"
    assert (folder.rows(waste), folder.rows(waste, "other")) == ([(118 + 7 * 6 * 8,)], [(126,)])


@follows("leave such rows out with source.filter")
def test_rows_of_an_unknown_unit_are_left_out_of_the_next_file(binary, tmp_path, words):
    def day(start):
        return Folder(binary, tmp_path, table("meter,time,value,unit", "a,{t},1,kWh", "b,{t},20,°C", start=start))

    folder = day("2024-03-01")
    folder.run("--kind=meters")
    message = advice(folder.rejects(), words)
    assert "24 skipped, 0 rejected" in day("2024-03-02").run(
        "--kind=meters", followed(message, "source.filter.unit=kWh")
    )
    assert folder.rows("select entity, sum(total) from history_rows group by all") == [("a", 48)]


@follows("source.filter can keep one kind")
def test_a_day_that_is_explained_as_conflicting_is_filtered(binary, tmp_path, words):
    rows = ("a,{t},in,1", "a,{t},out,2", "b,{t},in,3", "c,{t},in,4")
    folder = Folder(binary, tmp_path, table("meter,time,flow,kwh", *rows))
    folder.run(*METERS.split())
    [(row,)] = folder.rows("select id from members where entity = 'a'")
    message = advice(folder.command("explain", "out", row), words)
    folder.run(*METERS.split(), followed(message, "source.filter.flow=in"), "--output=other")
    assert folder.rows(TOTALS, "other") == [("a", 24), ("b", 72), ("c", 96)]


@follows("give either --window, or --from and --to")
def test_a_window_or_a_period_is_shown(binary, tmp_path, words):
    folder = Folder(binary, tmp_path, posts(0, 180))
    folder.run(*SLIDING.split(), "window.slide=1h")
    window, period = ["--window=2024-03-01T01:00"], ["--from=2024-03-01T00:00", "--to=2024-03-01T02:00"]
    advice(folder.command("show", "out", *window, *period, status=2), words)
    assert "60 posts" in folder.command("show", "out", *window)
    assert "120 posts" in folder.command("show", "out", *period)


@follows("such as {some}; add --group")
def test_a_meter_of_several_groups_is_shown_for_one(binary, tmp_path, words):
    folder = Folder(binary, tmp_path, table("meter,time,town,kwh", "a,{t},Ayr,11", "a,{t},Ely,13"))
    folder.run(*METERS.split(), "group_by=town")
    message = advice(folder.command("show", "out", "--meter=a", status=2), words)
    shown = folder.command("show", "out", "--meter=a", "--group", re.search(r'such as "(\w+)"', message)[1])
    assert "264" in shown and "312" not in shown


@follows("is needed to read from Kafka; to read files, give --input")
def test_a_run_without_a_source_is_given_files(binary, tmp_path, words):
    folder = Folder(binary, tmp_path, posts(0, 60))
    advice(folder.command("run", "--kind=posts", status=2), words)
    folder.command("run", "--kind=posts", "--input=input")
    assert folder.rows(COUNT) == [(60,)]


@follows("sweep reads files and not Kafka; give --input")
def test_a_sweep_is_given_files(binary, tmp_path, words):
    folder = Folder(binary, tmp_path, posts(0, 57))
    advice(folder.command("sweep", *POSTS.split(), status=2), words)
    assert "57" in folder.command("sweep", *POSTS.split(), "--input=input")


@follows("--follow is for standard input alone")
def test_a_file_is_followed_through_standard_input(binary, tmp_path, words):
    folder = Folder(binary, tmp_path, posts(0, 60))
    job = ["run", *SLIDING.split(), "--follow", "metrics.listen=off"]
    message = advice(folder.command(*job, "--input=input", status=2), words)
    folder.command(*job, *message.split(": ")[-1].split(), input=posts(0, 60))
    assert folder.rows("select sum(accepted) from intake") == [(60,)]


@follows("on another output would hold a few thousand rows")
def test_the_window_that_a_live_run_suggests_holds_a_few_thousand_rows(binary, tmp_path, words):
    folder, stream = Folder(binary, tmp_path, ""), posts(0, 6000)
    job = ["run", "--kind=posts", "--input=-", "--follow", "metrics.listen=off"]
    message = advice(folder.command(*job, input=posts(0, 300)), words).split(";")[1]
    folder.command(
        *job, *(followed(message, it) for it in ("window.size=*", "window.slide=*", "--output=other")), input=stream
    )
    [(most,)] = folder.rows("select max(row_count) from windows", "other")
    assert 2000 <= most <= 5000


@pytest.fixture
def job(binary, tmp_path, kafka, topic):
    kafka.create(topic, 1)
    kafka.send(topic, [(0, it) for it in posts(0, 60).splitlines()])
    return Job(binary, tmp_path, kafka, topic)


@follows("needs an input that ends: files, or --until-end --flush", "(window.size=all) needs --flush")
def test_one_window_of_a_topic_needs_its_end_and_a_flush(binary, tmp_path, kafka, topic, job, words):
    folder = Folder(binary, tmp_path, "")
    run = ["run", *POSTS.split(), f"source.brokers={kafka.address}", f"source.topic={topic}", "metrics.listen=off"]
    advice(folder.command(*run, status=2), words[:1])
    advice(folder.command(*run, "--until-end", status=2), words[1:])
    folder.command(*run, "--until-end", "--flush")
    assert folder.rows("select row_count from windows") == [(60,)]


@follows("give --brokers and --topic", "must be one topic here; choose it with --topic")
def test_a_replay_is_given_its_brokers_and_one_topic(binary, tmp_path, kafka, topic, words):
    folder, produce = Folder(binary, tmp_path, posts(0, 60)), ["produce", "input", "--kind=posts", "--partitions=1"]
    advice(folder.command(*produce, status=2), words[:1])
    (tmp_path / "job.toml").write_text(f"[source]\nbrokers = '{kafka.address}'\ntopic = ['{topic}', 'another']")
    advice(folder.command(*produce, "--config=job.toml", status=2), words[1:])
    folder.command(*produce, "--config=job.toml", f"--topic={topic}")
    folder.command(*produce, f"--brokers={kafka.address}", f"--topic={topic}")
    assert [json.loads(it.value())["id"] for it in kafka.messages(topic)] == [*range(60)] * 2


@follows("needs output.brokers or source.brokers")
@pytest.mark.parametrize("key", ["output.brokers", "source.brokers"])
def test_the_topic_for_clusters_is_given_brokers(binary, tmp_path, kafka, topic, words, key):
    kafka.create(topic, 1)
    folder, job = Folder(binary, tmp_path, posts(0, 60)), [*POSTS.split(), f"output.topic={topic}"]
    message = advice(folder.run(*job, status=2), words)
    folder.run(*job, followed(message, f"{key}={kafka.address}"))
    assert len(kafka.messages(topic)) == 1


def member(job, **values):
    """It notices soon when its group changes."""
    quick = {"source__kafka__heartbeat__interval__ms": 200, "source__kafka__session__timeout__ms": 6000}
    return job.live(source__elect="true", **quick | values)


@follows("use source.group")
def test_the_consumer_group_is_named_in_its_own_setting(kafka, topic, job, words):
    advice(job.to_end(source__kafka__group__id=topic, status=2).stderr, words)
    job.to_end(source__group=topic)
    [offsets] = kafka.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)]).values()
    assert [it.offset for it in offsets.result(60).topic_partitions] == [60]


@follows("does not allow the session's length; set")
def test_a_session_that_is_too_short_is_made_longer(job, words):
    with member(job, source__kafka__session__timeout__ms=3000) as run:
        assert "source.kafka.session.timeout.ms" in advice(run.fails(), words)
    with member(job, source__kafka__session__timeout__ms=6000) as run:
        run.until_counted(60)


@follows("give each output its own source.group")
def test_a_second_output_gets_a_group_of_its_own(binary, tmp_path, kafka, topic, job, words):
    second = Job(binary, tmp_path, kafka, topic, "second")
    with member(job, source__group=topic) as first:
        first.until_counted(60)
        advice(second.command("check", "--connect", status=1, source__group=topic).stderr, words)
        with member(second, source__group=f"{topic}-second") as run:
            kafka.send(topic, [(0, posts(60, 61))])
            for each in (first, run):
                each.until_counted(61)


@follows("give each copy its own source.group")
def test_a_copy_of_an_output_gets_a_group_of_its_own(binary, tmp_path, kafka, topic, job, words):
    copy, minutes = Job(binary, tmp_path, kafka, topic, "copy"), itertools.count(60)
    job.to_end()
    shutil.copytree(job.output.path, copy.output.path)
    with member(job) as original:
        original.until_logged("working on")
        with member(copy) as second:

            def ended():
                minute = next(minutes)
                kafka.send(topic, [(0, posts(minute, minute + 1))])
                return [run for run in (original, second) if run.child.poll() is not None]

            [loser] = wait_until(second.log, ended, pause=0.3)
            advice(loser.fails(), words)
    with member(job, source__group=f"{topic}-1") as one, member(copy, source__group=f"{topic}-2") as other:
        minute = next(minutes)
        kafka.send(topic, [(0, posts(minute, minute + 1))])
        for each in (one, other):
            each.until_counted(minute + 1)


@follows("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "set AWS_REGION to the bucket's region")
def test_a_bucket_is_given_its_keys_and_its_region(binary, tmp_path, minio, words):
    minio.kill()
    minio.environment["MINIO_SITE_REGION"] = "eu-west-1"
    minio.start()
    folder, job = Folder(binary, tmp_path, posts(0, 60)), [*POSTS.split(), "--output=s3://results/posts"]
    advice(folder.run(*job, env={"AWS_ENDPOINT_URL": minio.keys["AWS_ENDPOINT_URL"]}, status=2), words[:1])
    advice(folder.run(*job, env=minio.keys, status=1), words[1:])
    right = minio.keys | {"AWS_REGION": "eu-west-1"}
    folder.run(*job, env=right)
    assert "60 posts" in folder.command("show", "s3://results/posts", env=right)


OLD_FILE = "cli/runs/strays.rs::a_file_that_is_mostly_older_than_the_open_windows_is_refused_and_both_ways_out_work"
BACKFILL = "cli/posts/sending.rs::a_backfill_sends_only_when_asked_and_only_what_an_entry_wants"
OWN_AUTHORITY = "acceptance/test_storage.py::test_an_untrusted_certificate_is_no_outage_and_can_be_trusted"
OTHER_WEIGHTS = "cli/posts/meaning.rs::other_weights_are_taken_only_on_request_and_a_moved_folder_is_no_change"
REGISTRY = "cli/registry.rs::wrong_registry_settings_end_the_run_and_commit_nothing"
# Words of a message, and the test that provokes it and follows its advice.
WRONG_LOGINS = "acceptance/test_logins.py::test_each_wrong_credential_ends_a_live_run_with_its_cause"
FOLLOWED_ELSEWHERE = {
    "use another port, or set it to {right}": WRONG_LOGINS,
    "requires a client certificate; set": WRONG_LOGINS,
    "{problem}, and give {} and its credentials": WRONG_LOGINS,
    "give its authority's certificate in": WRONG_LOGINS,
    "or set {naming}=none to accept any": WRONG_LOGINS,
    "if each file is a meter": "cli/series/meters.rs::two_files_or_two_columns_of_energy_are_never_taken_for_one_meter",
    "set meaning.dimensions=": "cli/posts/meaning.rs::the_usual_length_holds_from_run_to_run_until_another_is_stated",
    "set it back, or use another output, or pass": OTHER_WEIGHTS,
    "had no model; name one": "cli/posts/meaning.rs::explain_and_search_go_by_meaning",
    "if it counts days, set": "cli/inputs/times.rs::a_spreadsheets_day_numbers_are_read_on_request",
    "set window.max_late=1": OLD_FILE,
    "to a run with another --output": OLD_FILE,
    "set --label-field to one of": "cli/posts/inspecting.rs::score_reads_labels_from_csv",
    "none sent without --send-alerts": BACKFILL,
    "set source.on_gap=skip": "cli/kafka.rs::expired_offsets_stop_the_run_unless_a_setting_accepts_the_loss",
    "set source.registry.url": REGISTRY,
    "check source.registry.username": REGISTRY,
    "let source.registry.username read": REGISTRY,
    "check source.registry.url": REGISTRY,
    "is {topic}, but the output was made with": "acceptance/test_partitions.py::test_several_topics_are_one_stream",
    "SSL_CERT_FILE can name": OWN_AUTHORITY,
}

OF_THE_BROKER = "the setting is the broker's"
# Words of a message whose advice no test follows, and why.
NOT_FOLLOWED = {
    "its answer is no schema; check source.registry.url": "needs a registry that answers with something else",
    "{why}; set output.kafka.enable.idempotence=false": "needs a broker without idempotent writes",
    "IdempotentWrite on the cluster or output": "needs a broker from before Kafka 2.8",
    "raise its consumer_byte_rate": OF_THE_BROKER,
    "a single cluster is over its message size": OF_THE_BROKER,
    "an alert is over its message size": OF_THE_BROKER,
}

SECTIONS = "cluster|enable|fields|fits|meaning|meters|metrics|output|records|series|source|window|words"
SETTING = rf"(?:\b(?:{SECTIONS})\.[a-z]|\btimezone\b|\bgroup_by\b|--[a-z]|\bAWS_[A-Z]|\bSSL_CERT)"
CLAUSE = r"(?:^|[;,:] |\b(?:or|and) )"
# A string advises a setting if it has one of these. One that only points to a setting, as "see X" does, does not.
ADVISES = [
    rf"{CLAUSE}(?:set|name|choose|list|pass|give|add|use|keep|leave|say|check|let|raise) [^;]*{SETTING}",
    rf"\b(?:goes into|without|needs|needs an input .*|alone:) {SETTING}",
    rf"{SETTING}\S* (?:can |on the command line)|\bor {SETTING}\S*=",
    # The setting is filled in, or stands before the string.
    rf"{CLAUSE}(?:set (?:\{{|it back|it to|$)|name one in|raise (?:it|that|its)\b|leave it unset)",
    r"\bas in \{|\{back\}|\bgive (?:the price|\{\}|[^;]* in \{)|; (?:choose|use) [a-z, ]+ or [a-z-]+$",
    r"\bon another output\b",
]
# Comments and characters come first, since they may hold a quote.
TOKEN = re.compile(r"""//[^\n]*|'(?:\\.|[^\\'])'|\br(#+)"(.*?)"\1|"((?:\\.|[^"\\])*)\"""", re.DOTALL)


def advising_strings(source):
    code = re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", source)[0]
    strings = (re.sub(r"\\\n\s*", "", token[2] or token[3] or "") for token in TOKEN.finditer(code))
    return {it for it in strings if re.search("|".join(ADVISES), it)}


def test_the_scan_finds_advice_wherever_a_line_breaks_and_not_in_comments_or_tests():
    source = """
        // "no luck; set window.size"
        fail('"', "no luck; set \\
                   window.idle", "window.size is too long", format!("choose, as in {one}"));
        #[cfg(test)]
        mod tests { const A: &str = "no luck; set window.slide"; }
    """
    assert advising_strings(source) == {"no luck; set window.idle", "choose, as in {one}"}


def test_each_message_that_advises_a_setting_is_accounted_for():
    files = [it.relative_to(ROOT) for place in ("src", "crates/*/src") for it in ROOT.glob(f"{place}/**/*.rs")]
    files = [it for it in files if "tests" not in it.with_suffix("").parts]
    strings = set().union(*(advising_strings((ROOT / it).read_text()) for it in files))
    claims = {
        *(it for case in CASES.values() for it in case.words),
        *FOLLOWED_BELOW,
        *FOLLOWED_ELSEWHERE,
        *NOT_FOLLOWED,
    }
    # Words that are a whole string claim no other, and the rest may claim only one: new advice is never taken for old.
    claimed = {words: [words] if words in strings else [it for it in strings if words in it] for words in claims}
    assert {words: found for words, found in claimed.items() if len(found) != 1} == {}
    assert sorted(strings.difference(*claimed.values())) == []


def test_the_tests_that_follow_advice_elsewhere_exist():
    for place in FOLLOWED_ELSEWHERE.values():
        file, name = place.split("::")
        assert re.search(rf"(#\[test\]\s*fn|def) {name}\(", (ROOT / "tests" / file).read_text()), place
