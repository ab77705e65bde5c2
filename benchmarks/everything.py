"""Each command, and the Python function behind it, on a small and a large input beside a peer.

`JOBS=link,add` runs some alone, after those that make their inputs.
"""

import measuring  # isort: split

import contextlib
import functools
import io
import os
import subprocess
import tempfile
from collections.abc import Callable
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import fasttext
import peer_jobs
import polars as pl
from processes import PEER_JOB, TAMIS, best_costs, library_imports
from scale import spliced
from sets import chosen_sets, read_split

import tamis

SIZES = {1_000: 3, 30_000: 1}
"""Rows, and how many rounds to run."""
DATA, OUT = "data.csv", "out.csv"
SETTINGS = {"wordNgrams": 2, "epoch": 25, "lr": 0.5}


class Job(NamedTuple):
    command: str
    function: Callable[[], object]
    peer: Callable[[], object] | None = None
    """By default, the function of `peer_jobs` with the job's name."""
    reset: str = ":"
    """A line of shell that undoes the job."""


def anew(job: Job) -> None:
    if job.reset != ":":
        subprocess.run(job.reset, shell=True, check=True)
    job.function()


@functools.cache
def loaded(library, path):
    return library.load_model(str(path)), pl.read_csv(DATA)["text"].to_list()


def shim(call):
    """The same call of tamis's fastText module and of the real one, on a model that is loaded."""
    return (
        lambda: call(*loaded(tamis.fasttext, Path("ours.bin").resolve())),
        lambda: call(*loaded(fasttext, Path("real.bin").resolve())),
    )


JOBS = {
    "train": Job(f"train {DATA} -o model", lambda: tamis.train(DATA, "model")),
    "predict": Job(f"predict model {DATA} -o {OUT}", lambda: tamis.predict("model", DATA, OUT)),
    "evaluate": Job(f"evaluate model {DATA}", lambda: tamis.evaluate("model", DATA)),
    "explain": Job("explain model", lambda: tamis.explain("model")),
    "compare": Job(
        f"compare {DATA} --learners svm,nb,maxent", lambda: tamis.compare(DATA, "svm,nb,maxent")
    ),
    "curve": Job(f"curve {DATA} --preset fast", lambda: tamis.curve(DATA, preset="fast")),
    "tune": Job(
        f"tune {DATA} --learner svm --grid l2=0.05,0.5,5",
        lambda: tamis.tune(DATA, learner="svm", grid={"l2": [0.05, 0.5, 5]}),
    ),
    "ablate": Job(f"ablate {DATA} --preset fast", lambda: tamis.ablate(DATA, preset="fast")),
    "audit": Job(f"audit {DATA} -o {OUT}", lambda: tamis.audit(DATA, OUT)),
    "distill": Job(
        f"distill model {DATA} -o student", lambda: tamis.distill("model", DATA, "student")
    ),
    "explore": Job(
        f"explore {DATA} --preset fast -o {OUT} --json",
        lambda: tamis.explore(DATA, OUT, preset="fast").to_dict(),
    ),
    "link": Job(
        f"link {DATA} {DATA} --preset fast -o {OUT}",
        lambda: tamis.link(DATA, DATA, OUT, preset="fast"),
    ),
    "dedupe": Job(
        f"prepare {DATA} --dedupe -o {OUT}", lambda: tamis.prepare(DATA, OUT, dedupe=True)
    ),
    "augment": Job(
        f"prepare {DATA} --augment 1 -o {OUT}", lambda: tamis.prepare(DATA, OUT, augment=1)
    ),
    "add": Job(f"add project {DATA}", lambda: tamis.add("project", DATA), reset="rm -f project"),
    "export": Job(
        f"export project --no-predictions -o {OUT}",
        lambda: tamis.export("project", OUT, predictions=False),
    ),
    "backup": Job("backup project -o copy", lambda: tamis.backup("project", "copy")),
    "simulate": Job(
        "simulate screening.csv --positive yes --budget 300",
        lambda: tamis.simulate("screening.csv", positive="yes", budget=300),
    ),
    "fetch": Job("feed fetch news", lambda: tamis.feed.fetch("news"), reset="cp unfetched news"),
    "queue": Job("feed queue news", lambda: tamis.feed.queue("news")),
    "supervised": Job(
        "fasttext supervised -input lines -output ours -wordNgrams 2 -epoch 25 -lr 0.5",
        lambda: tamis.fasttext.train_supervised("lines", **SETTINGS),
        lambda: fasttext.train_supervised("lines", thread=os.cpu_count(), verbose=0, **SETTINGS),
    ),
    "test": Job("fasttext test ours.bin lines", *shim(lambda model, _: model.test("lines"))),
    "predict-prob": Job(
        "fasttext predict-prob ours.bin lines", *shim(lambda model, texts: model.predict(texts))
    ),
}
MAKERS = {"train", "add", "fetch", "supervised"}


def as_feed(texts: pl.Series) -> str:
    items = (
        f"<item><title>{escape(text[:60])}</title><link>https://h{n % 50}.example/{n}</link>"
        f"<guid>item-{n}</guid><pubDate>{formatdate(1.7e9 + 60 * n)}</pubDate>"
        f"<description>{escape(f'<p>{escape(text)}</p>')}</description></item>"
        for n, text in enumerate(texts)
    )
    return f'<rss version="2.0"><channel><title>News</title>{"".join(items)}</channel></rss>'


def write_inputs(folder: Path, rows: int) -> None:
    split = read_split(folder, "test")
    frame, past = spliced(split, rows, seed=9), spliced(split, rows // 10, seed=10)
    frame.write_csv(DATA)
    lines = frame.select("__label__" + pl.col("label") + " " + pl.col("text"))
    lines.write_csv("lines", include_header=False, quote_style="never")
    liked = pl.col("label") == split.labels[0]
    frame.with_columns(label=pl.when(liked).then(pl.lit("yes")).otherwise(pl.lit("no"))).write_csv(
        "screening.csv"
    )
    past.select(title="text", label=liked.cast(int)).write_csv("likes.csv")
    Path("feed.rss").write_text(as_feed(frame["text"]), "utf-8")
    tamis.feed.add("unfetched", "feed.rss")
    tamis.add("unfetched", "likes.csv")


def as_commands(name: str, job: Job, rounds: int) -> list[str]:
    ours = ["sh", "-c", f'{job.reset}; exec "$@"', "sh", *TAMIS, *job.command.split()]
    theirs = job.command.replace("ours", "real").split() if job.peer else [*PEER_JOB, name]
    costs = best_costs({"ours": ours, "theirs": theirs}, rounds)
    seconds = costs["ours"].seconds
    return [
        f"{seconds:.2f}",
        f"{library_imports(ours):.0%}",
        f"{costs['theirs'].seconds / seconds:.1f}",
    ]


def as_functions(name: str, job: Job, rounds: int) -> list[str]:
    with contextlib.redirect_stdout(io.StringIO()):
        calls = {"ours": lambda: anew(job), "theirs": job.peer or getattr(peer_jobs, name)}
        best = measuring.best_times(calls, rounds)
    return [f"{best['ours']:.3f}", f"{best['theirs'] / best['ours']:.1f}"]


def title(name: str, job: Job) -> str:
    first = job.command.split()[0]
    return f"`{name}`" if first == name else f"`{first} {'--' if first == 'prepare' else ''}{name}`"


if __name__ == "__main__":
    (folder,) = chosen_sets(__doc__)
    chosen = os.environ.get("JOBS", ",".join(JOBS)).split(",")
    commands, functions = ({name: [title(name, JOBS[name])] for name in chosen} for _ in range(2))
    for rows, rounds in SIZES.items():
        source = folder.resolve()
        with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
            write_inputs(source, rows)
            for name, job in JOBS.items():
                if name in chosen:
                    commands[name] += as_commands(name, job, rounds)
                    functions[name] += as_functions(name, job, rounds)
                elif name in MAKERS:
                    as_commands(name, job, 1)
    for kind, table, cells in (
        ("command", commands, ("imports", "times faster")),
        ("function", functions, ("times faster",)),
    ):
        header = [text for rows in SIZES for text in (f"{rows:,} rows: seconds", *cells)]
        measuring.print_table(f"Every {kind}", [kind, *header], table.values())
