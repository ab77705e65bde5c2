"""Simulate one review with ASReview's default model. It reads JSON and writes JSON."""

import json
import sys
import time

import asreview
import pandas as pd
from asreview.models.models import get_ai_config

request = json.load(sys.stdin)
records = pd.DataFrame(request["columns"])
labels = pd.Series(request["labels"])

start = time.perf_counter()
cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
simulation = asreview.Simulate(records, labels, cycle, print_progress=False)
simulation.label(request["start"])
simulation.review()
order = simulation._results["record_id"].tolist()
json.dump({"order": order, "seconds": time.perf_counter() - start}, sys.stdout)
