"""Give tamis Arrow tables and Hugging Face datasets, and print what came of each as JSON."""

import json

import datasets
import pyarrow as pa

import tamis

ROWS = {"text": [f"{text} {n}" for n in range(6) for text in ("lost card", "new loan")]}
ROWS |= {"label": [0, 1] * 6}
FEATURES = datasets.Features(
    text=datasets.Value("string"), label=datasets.ClassLabel(names=["card", "loan"])
)
dataset = datasets.Dataset.from_dict(ROWS, FEATURES)
backwards = datasets.Dataset.from_dict(
    {name: cells[::-1] for name, cells in ROWS.items()}, FEATURES
)
table = pa.table(ROWS)
MAKERS = {
    "table": lambda: table,
    "batch": lambda: table.to_batches()[0],
    "reader": lambda: table.to_reader(),
    "dataset": lambda: dataset,
    "selected": lambda: backwards.select(range(11, -1, -1)).with_format("numpy"),
    "streamed": dataset.to_iterable_dataset,
}

found = {}
for kind, make in MAKERS.items():
    model = tamis.train(make(), score=False, preset="fast").model
    labels = pa.chunked_array([["card", "loan"] * 6])
    fitted = tamis.Classifier("fast").fit(table.select(["text"]), labels)
    predicted = tamis.predict(model, make()).to_pandas()
    found[kind] = {
        "texts": [text[:-2] for text in predicted["text"][:2]],
        "trained": predicted["prediction"][:2].tolist(),
        "fitted": fitted.predict(make())[:2].tolist(),
    }
try:
    tamis.train(datasets.DatasetDict(train=dataset, test=dataset))
except tamis.TamisError as error:
    found["splits"] = str(error)
print(json.dumps(found))
