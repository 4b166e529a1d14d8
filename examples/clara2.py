"""Turn a search engine's log into a click log, with the query as the user, and learn from it.

The log is CLARA2 (NAVER Corp., 2021), from https://github.com/naver/naver-pyclick.

    python examples/clara2.py CLARA2SearchLog_beta [clicks.parquet]
"""

import sys

import polars as pl

import kinrank

URLS = [f"url {position}" for position in range(1, 11)]


def convert(path):
    """The click log, and how many clicks were not on their session's latest list.

    A line is `session time Q query region url×10`, or `session time C url`.
    """
    names = ["session", "time", "kind", "subject", "region", *URLS]
    lines = pl.read_csv(
        path, separator="\t", has_header=False, schema=dict.fromkeys(names, pl.String)
    ).with_columns(ranking_id=(pl.col("kind") == "Q").cum_sum())
    shown = (
        lines.filter(kind="Q")
        .unpivot(URLS, index=["ranking_id", "session", "subject"], value_name="item")
        .select(
            "ranking_id",
            "session",
            "item",
            user="subject",
            position=pl.col("variable").str.strip_prefix("url ").cast(int),
        )
    )
    keys = ["ranking_id", "session", "item"]
    clicks = lines.filter(kind="C").select("ranking_id", "session", item="subject")
    # A click names a URL and not a slot. Where a list repeats the URL, the higher one gets it.
    first = pl.col("position") == pl.col("position").min().over(keys)
    log = shown.join(clicks.unique().with_columns(clicked=True), keys, "left")
    log = log.with_columns(clicked=pl.col("clicked").is_not_null() & first)
    return log.drop("session"), len(clicks.join(shown, keys, "anti"))


def main(path, out=None):
    log, stray_clicks = convert(path)
    print(f"{stray_clicks:,} clicks were not on the list just shown, and are left out.")
    if out:
        log.write_parquet(out)
    ranker = kinrank.Ranker(log["item"].unique(maintain_order=True))
    for name, count in ranker.learn(log).items():
        print(f"{name:>15}: {count:,}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
