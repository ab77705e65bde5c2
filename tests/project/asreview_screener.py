"""Screen a file with ASReview's own reader and writers. It runs with ASReview's packages.

Standard input has the `source`, the `decisions` to make by title, and the `outputs` to write.
Standard output gets the decisions that ASReview read.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from asreview.data.utils import convert_ris_list_columns_to_string
from asreview.extensions import load_extension

for job in json.load(sys.stdin):
    reader = load_extension("readers", Path(job["source"]).suffix)
    records = reader.read_records(job["source"], dataset_id="test")
    print(json.dumps({record.title: record.included for record in records}))
    decisions = [job["decisions"].get(record.title, record.included) for record in records]
    for output in job["outputs"]:
        # As ASReview LAB exports: the input without its own columns, then those, in a new order.
        table = reader.read_data(job["source"])
        table = table.loc[:, ~table.columns.str.startswith("asreview_")]
        if job["source"].endswith(".ris") and not output.endswith(".ris"):
            table = convert_ris_list_columns_to_string(table)
        table = table.assign(
            asreview_group_id=range(len(table)),
            asreview_label=pd.array(decisions, "Int64"),
            asreview_time="2025-03-04 05:06:07",
            asreview_note=[
                f"on {r.title}" if r.title in job["decisions"] else None for r in records
            ],
        )
        load_extension("writers", Path(output).suffix).write_data(table[::-1], output)
