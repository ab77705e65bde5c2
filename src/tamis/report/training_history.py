"""Training curves: how `maxent`, `logistic` and `finetune` progressed while they were fitted."""

from collections.abc import Mapping, Sequence

from tamis.learners.optimisers import Checkpoint
from tamis.report import charts
from tamis.report.blocks import Block, Heading

# The title of each field of `Checkpoint` that is drawn.
_TITLES = {
    "dev_accuracy": "dev accuracy",
    "loss": "training loss",
    "gradient_norm": "gradient norm",
}
# The x-axis is logarithmic if one run is this many times as long as another.
_LOG_SCALE_RATIO = 5


def describe_history(runs: Mapping[str, Sequence[Checkpoint]], legend: str | None) -> list[Block]:
    """Draw a chart for each recorded quantity, with a line for each of the first few runs."""
    # The checkpoint before any training is left out: it would squeeze the rest into a corner.
    shown = [(name, run[1:]) for name, run in runs.items() if run][: len(charts.COLOURS)]
    lengths = [run[-1].examples for _, run in shown if run] or [1]
    scale = "log" if max(lengths) > _LOG_SCALE_RATIO * min(lengths) else "linear"
    blocks: list[Block] = []
    for key, title in _TITLES.items():
        series = []
        for name, run in shown:
            if run and getattr(run[0], key) is not None:
                examples = [checkpoint.examples for checkpoint in run]
                values = [getattr(checkpoint, key) for checkpoint in run]
                series.append(charts.Line(name, examples, values))
        if series:
            chart = charts.line_chart(
                key.replace("_", "-"),
                f"{title.capitalize()} against examples seen",
                series,
                ("examples seen", title),
                legend=legend,
                scale=scale,
            )
            blocks.append(chart)
    return [Heading("During training"), *blocks] if blocks else []
