"""Time and peak memory of reading one log in each of its forms, at one size and at ten times it.

Each reading has a process of its own. Time is that process's CPU time, and memory is the growth of
its peak, both counted from after the imports.

    python benchmarks/readers.py [ROWS] [FORM ...]
"""

import gzip
import json
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from memory import peak_kilobytes

SLOTS = 10
NAMES = ["ranking_id", "user", "position", "item", "clicked"]


def made_up_log(rows):
    rng = np.random.default_rng(0)
    ranking, slot = np.divmod(np.arange(rows), SLOTS)
    users, tops = rng.integers(100_000, size=(2, rows // SLOTS))[:, ranking]
    cells = [ranking, users, slot + 1, (tops + 7 * slot) % 5_000, rng.random(rows) < 0.03]
    return pl.DataFrame(cells, NAMES).with_columns(
        ranking_id=pl.format("r{}", "ranking_id"),
        user=pl.format("u{}", "user"),
        item=pl.format("i{}", "item"),
        clicked=pl.col("clicked").cast(pl.Int8),
    )


def forms(log, path):
    """For each form, a function that writes it at `path` and returns `read_log`'s options."""
    clicks = log.filter(clicked=1).drop("clicked")
    lists = log.group_by("ranking_id", "user", maintain_order=True)

    def text(frame=log, options=None, **dialect):
        frame.write_csv(path, **dialect)
        return options

    def packed(pack):
        path.write_bytes(pack(log.write_csv().encode()))

    def zipped():
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("log.csv", log.write_csv())

    def described():
        path.write_text(log.write_csv(include_header=False).replace(",", "::"), "latin-1")
        return {"names": NAMES, "separator": "::", "encoding": "latin-1"}

    def parts():
        for number, part in enumerate(log.iter_slices(20_000)):
            (path / f"day={number}").mkdir(parents=True)
            part.write_parquet(path / f"day={number}" / "part-0.parquet")

    def apart():
        clicks.select("ranking_id", "item").write_csv(path.with_name("clicks.csv"))
        return text(log.drop("clicked"), {"clicks": str(path.with_name("clicks.csv"))})

    def events():
        kinds = {"impression": log.drop("clicked"), "click": clicks}
        text(pl.concat(rows.with_columns(event=pl.lit(kind)) for kind, rows in kinds.items()))

    def json_lists():
        rows = lists.agg(items="item", clicked=pl.col("item").filter(pl.col("clicked") == 1))
        rows.write_ndjson(path)

    def mind():
        marked = pl.format("{}-{}", "item", "clicked").str.join(" ")
        rows = lists.agg(time=pl.lit("11/13/2019 9:05:58 AM"), history=pl.lit("N1"), items=marked)
        text(rows, separator="\t", include_header=False)

    quoted = log.with_columns(title=pl.lit('"Best of'))
    return {
        "plain CSV": text,
        "gz": lambda: packed(lambda data: gzip.compress(data, 1)),
        "zst": lambda: packed(lambda data: pa.compress(data, "zstd", asbytes=True)),
        "zip": zipped,
        "names, ::, latin-1": described,
        "stray quotes": lambda: text(quoted, separator="\t", quote_style="never"),
        "Parquet folder": parts,
        "positions from 0": lambda: text(log.with_columns(pl.col("position") - 1)),
        "row order": lambda: text(log.drop("position"), {"positions": "row-order"}),
        "clicks apart": apart,
        "events": events,
        "lists in JSON Lines": json_lists,
        "MIND": mind,
    }


def read(path, options):
    from kinrank.tables import read_log

    memory, start = peak_kilobytes(), time.process_time()
    rows = clicks = 0
    try:
        for batch in read_log(path, **json.loads(options) or {}).batches():
            rows, clicks = rows + batch.height, clicks + batch["clicked"].sum()
    except ValueError as error:
        rows = str(error)
    seconds, megabytes = time.process_time() - start, (peak_kilobytes() - memory) / 1024
    print(json.dumps([seconds, megabytes, rows, clicks]))


def measured(path, options=None):
    command = [sys.executable, __file__, "--read", path, json.dumps(options)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def cost(log, form):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        seconds, megabytes, *counts = measured(path, forms(log, path)[form]())
    assert counts == [log.height, log["clicked"].sum()], counts
    return seconds, megabytes


def refusal():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv.zst")
        path.write_bytes(pa.compress(b"1,a,0\n" * 10**7, "zstd", asbytes=True) * 200)
        seconds, megabytes, message, _ = measured(path)
    assert "unpacks to more than" in message, message
    print(f"A file that unpacks to 12 GB is refused in {seconds:.1f} s and {megabytes:.0f} MB.")


def main(rows="200000", *chosen):
    logs = [made_up_log(int(rows) * times) for times in (1, 10)]
    print("| Form | Seconds | At 10 × | Ratio | MB | At 10 × | Ratio |")
    for form in chosen or forms(logs[0], None):
        (time_1, memory_1), (time_10, memory_10) = (cost(log, form) for log in logs)
        print(
            f"| {form} | {time_1:.2f} | {time_10:.1f} | {time_10 / time_1:.1f} "
            f"| {memory_1:.0f} | {memory_10:.0f} | {memory_10 / memory_1:.1f} |",
            flush=True,
        )
    refusal()


if __name__ == "__main__":
    read(*sys.argv[2:]) if sys.argv[1:2] == ["--read"] else main(*sys.argv[1:])
