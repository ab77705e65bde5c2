"""Settle where a table has its labels: in one column, in slots, or in a column for each class."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from tamis.data.added_columns import answer_columns
from tamis.data.column_names import LABEL_NAME, find_first_column, format_option, look_up
from tamis.data.columns.ambiguity import check_unambiguous
from tamis.data.columns.profiles import sample_evenly
from tamis.data.columns.roles import choose_label, label_candidates
from tamis.data.labels.indicators import (
    find_indicator_runs,
    find_yes_no_values,
    indicator_classes,
    indicators_to_labels,
)
from tamis.data.labels.multi_response import find_multi_response_columns, is_multi_response
from tamis.data.name_hints import split_name
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.data.references.asreview import ASREVIEW_COLUMNS
from tamis.data.source import Source
from tamis.datasets.column_roles import Reading, resolve_field_columns, resolve_roles
from tamis.errors import TamisError, quoted
from tamis.model.targets import LabelSource
from tamis.options.unused import among, refuse

# A row has few of the classes. Flags such as `verified`, and annotators' votes, fill more.
_MOST_MARKED = 0.55
# In a pile that need have no labels, flags such as `has_media` leave most rows unmarked.
_LEAST_COVERED = 0.9


def resolve_label_columns(
    frame: pl.DataFrame, source: Source, reading: Reading, reserved: Sequence[str]
) -> tuple[dict[str, list[str]], LabelSource]:
    """The columns of each kind of field in a table to train on, and those of its labels."""
    frame = drop_non_data_rows(frame, source.subheaders)
    named = reading.named(frame, source)
    taken = [*reserved, *(name for names in named.values() for name in names)]
    run = [] if named["label"] else find_indicator_columns(frame, source, taken)
    if run and _are_classes(frame, source, run):
        roles = resolve_field_columns(frame, source, reading, [*reserved, *run])
        taken += [*run, *roles["text"]]
        if others := label_candidates(frame, taken):
            raise TamisError(
                f"The labels of {source.name} could be in {quoted(others, 3)}, or in a column for "
                f"each class. Give --label {shlex.quote(others[0])}, or {format_label_option(run)}."
            )
        roles["label"] = run
    else:
        try:
            roles = resolve_roles(frame, source, reading, list(reserved))
        except TamisError as error:
            if run and "--label" in str(error):
                raise TamisError(
                    f"{error} If each is a class, give {format_label_option(run)}."
                ) from None
            if "could hold the labels" in str(error):
                texts = resolve_field_columns(frame, source, reading, list(reserved))["text"]
                for column in label_candidates(frame, [*taken, *texts])[:1]:
                    if slots := find_multi_response_columns(
                        frame, source, column, [*taken, *texts]
                    ):
                        raise TamisError(f"{error} {_for_slots(slots)}") from None
            raise
        if not named["label"]:
            _require_alone(frame, source, roles["label"][0], [*taken, *roles["text"]])
    columns = roles.pop("label")
    return roles, make_label_source(frame, source, reading, columns)


def make_label_source(
    frame: pl.DataFrame, source: Source, reading: Reading, columns: Sequence[str]
) -> LabelSource:
    """For labels in these columns, before the cells have shown how they list several."""
    if len(columns) == 1:
        names = source.class_names.get(columns[0])
        return LabelSource(columns[0], reading.label_separator, reading.depth(), names=names)
    refuse(among(vars(reading), "label_separator"), "on several label columns")
    if is_multi_response(drop_non_data_rows(frame, source.subheaders), source, columns):
        return _in_slots(columns, reading)
    indicators = indicator_classes(columns, source.subheaders)
    first = frame.columns.index(columns[0])
    adjacent = frame.columns[first : first + len(columns)] == list(columns)
    return LabelSource(
        format_span(columns) if adjacent else ", ".join(columns),
        depth=reading.depth(),
        indicators=indicators,
        marks=find_yes_no_values(sample_evenly(frame), indicators),
    )


def match_label_source(
    trained: LabelSource,
    frame: pl.DataFrame,
    source: Source,
    reading: Reading,
    classes: Collection[str],
    used: Sequence[str],
) -> LabelSource:
    """For a table to score a model on. What the model remembers holds unless an option differs."""
    frame = drop_non_data_rows(frame, source.subheaders)
    columns = reading.named(frame, source)["label"]
    usual = look_up(frame.columns, trained.column or LABEL_NAME)
    headed = indicator_classes(
        [name for name in frame.columns if name not in used], source.subheaders
    )
    wanted = trained.indicators or {name: name for name in classes}
    by_class = {name: column for column, name in headed.items()}
    found = {
        column: by_class.get(name) or look_up(headed, column) for column, name in wanted.items()
    }
    present = list(filter(None, found.values()))
    slots = _slots_like(trained, frame)
    if slots and (set(columns) == set(slots) or not (columns or usual)):
        origin = _in_slots(slots, reading)
    elif not (columns or usual) and len(present) > 1:
        if missing := [column for column in found if not found[column]]:
            raise TamisError(
                f"{source.name} has a column for each class but {quoted(missing)}. Add what is "
                "missing, or name the label columns with --label."
            )
        origin = make_label_source(frame, source, reading, present)
        origin = replace(origin, indicators=dict(zip(present, wanted.values(), strict=True)))
    else:
        origin = make_label_source(
            frame, source, reading, columns or [usual or choose_label(frame, source.name, used)]
        )
        if not (columns or usual):
            _require_alone(frame, source, origin.columns[0], used)
    if not (columns or usual) and set(origin.columns) != set(trained.columns):
        source.notes.append(f"Read {quoted(origin.columns)} of {source.name} as the labels.")
    return replace(origin, depth=origin.depth or trained.depth)


def find_indicator_columns(
    frame: pl.DataFrame, source: Source, taken: Collection[str]
) -> list[str]:
    """The longest run of columns of marks, unless the table says by name where its labels are."""
    if source.project is not None or find_first_column(frame.columns, ASREVIEW_COLUMNS):
        return []
    label = look_up(frame.columns, LABEL_NAME)
    if label and not source.subheaders:
        return []
    runs = find_indicator_runs(frame, source.subheaders, {*taken, *answer_columns(frame.columns)})
    # Under a header of two rows, `label` can be the merged cell above the classes.
    return next((run for run in runs if label in (None, run[0])), [])


def find_certain_indicator_columns(frame: pl.DataFrame, source: Source) -> list[str]:
    """Those that can only be labels, in a table that need not have any."""
    run = find_indicator_columns(frame, source, ())
    if not (run and _are_classes(frame, source, run)):
        return []
    covered = (_marks_per_row(frame, source, run) > 0).mean()
    return run if isinstance(covered, float) and covered >= _LEAST_COVERED else []


def format_span(run: Sequence[str]) -> str:
    return f"{run[0]}:{run[-1]}"


def format_label_option(run: Sequence[str]) -> str:
    return f"--label {shlex.quote(format_span(run))}"


def _in_slots(columns: Sequence[str], reading: Reading) -> LabelSource:
    return LabelSource(", ".join(columns), depth=reading.depth(), slots=list(columns))


def _slots_like(trained: LabelSource, frame: pl.DataFrame) -> list[str]:
    """An export has as many slots as its fullest row needs, which may be more or fewer now."""
    found = list(filter(None, (look_up(frame.columns, name) for name in trained.slots or ())))
    stems = [split_name(name) for name in found]
    return [name for name in frame.columns if name in found or split_name(name) in stems]


def _require_alone(frame: pl.DataFrame, source: Source, column: str, taken: Sequence[str]) -> None:
    """Stop if a label column that nobody named may be only one of several slots."""
    check_unambiguous(source, "label", [column])
    if source.project is not None or column in source.duplicate_headers:
        return
    if slots := find_multi_response_columns(frame, source, column, taken):
        raise TamisError(
            f"{source.name} has labels in {quoted(slots)}. For one column, give "
            f"{format_option('label', column)}. {_for_slots(slots)}"
        )


def _for_slots(slots: Sequence[str]) -> str:
    options = " ".join(format_option("label", one) for one in slots)
    return f"For several labels to a row, give {options}."


def _are_classes(frame: pl.DataFrame, source: Source, run: Sequence[str]) -> bool:
    counts = _marks_per_row(frame, source, run)
    marked = counts.filter(counts > 0)
    if len(run) == 2:
        return len(marked) > 0 and bool((counts == 1).all())
    return 0 < marked.sum() <= _MOST_MARKED * len(run) * len(marked)


def _marks_per_row(frame: pl.DataFrame, source: Source, run: Sequence[str]) -> pl.Series:
    """The number of classes of each labelled row, in a sample."""
    lists = indicators_to_labels(
        sample_evenly(frame), indicator_classes(run, source.subheaders), source.name
    )
    return lists.drop_nulls().list.len()
