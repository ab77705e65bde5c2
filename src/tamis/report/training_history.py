"""Charts of how `maxent`, `logistic` and `finetune` progressed during training."""

from collections.abc import Mapping, Sequence

from tamis.learners.optimisers import Checkpoint
from tamis.report import charts
from tamis.report.blocks import Block, Heading

_TITLES = {
    "dev_accuracy": "dev accuracy",
    "loss": "training loss",
    "gradient_norm": "gradient norm",
}


def describe_history(runs: Mapping[str, Sequence[Checkpoint]], legend: str | None) -> list[Block]:
    """A line for each of the first runs."""
    # The start at zero would squeeze the rest into a corner.
    shown = [(name, run[1:]) for name, run in runs.items() if run][: len(charts.COLOURS)]
    ends = [run[-1].examples for _, run in shown if run] or [1]
    scale = "log" if max(ends) > 5 * min(ends) else "linear"
    blocks: list[Block] = []
    for key, title in _TITLES.items():
        series = [
            charts.Line(name, [one.examples for one in run], [getattr(one, key) for one in run])
            for name, run in shown
            if run and getattr(run[0], key) is not None
        ]
        if series:
            heading, axes = f"{title.capitalize()} against examples seen", ("examples seen", title)
            blocks.append(
                charts.line_chart(
                    key.replace("_", "-"), heading, series, axes, legend=legend, scale=scale
                )
            )
    return [Heading("During training"), *blocks] if blocks else []
