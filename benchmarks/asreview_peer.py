"""One simulation by ASReview's default model: JSON in, JSON out."""

import json
import sys
import time

import asreview
import pandas as pd
from asreview.models.models import get_ai_config

given = json.load(sys.stdin)
frame, labels = pd.DataFrame(given["columns"]), pd.Series(given["labels"])
start = time.perf_counter()
cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
simulation = asreview.Simulate(frame, labels, cycle, print_progress=False)
simulation.label(given["start"])
simulation.review()
order = simulation._results["record_id"].tolist()
json.dump({"order": order, "seconds": time.perf_counter() - start}, sys.stdout)
