"""Train the scorer of pronouns on GAP's development split, and write it into the package."""

import argparse
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from pronoun_examples import examples_from

from tamis.rewrite.pronouns import SCORER_PATH

HIDDEN, EPOCHS, BATCH = 128, 8, 40
# This share of the examples loses its right mentions, so that the scorer learns to choose none.
ORPHANED = 0.2


def loss(network, examples, rng):
    """The chance of any right mention, or of none where none may be right."""
    parts = []
    for example, _, _, features, marks in examples:
        marks, none = np.array(marks), not (example.right and any(marks))
        if not none and rng.random() < ORPHANED:
            features, marks, none = features[~marks], marks[~marks], True
        parts.append((features, torch.tensor([*marks.tolist(), none])))
    scores = network(torch.tensor(np.vstack([features for features, _ in parts])))[:, 0]
    total = 0
    for some, (_, right) in zip(scores.split([len(one) for one, _ in parts]), parts, strict=True):
        some = torch.cat([some, torch.zeros(1)])
        total += some.logsumexp(0) - some[right].logsumexp(0)
    return total / len(parts)


def train(examples):
    torch.manual_seed(0)
    rng, every = np.random.default_rng(0), np.vstack([one[3] for one in examples])
    centre, spread = every.mean(axis=0), every.std(axis=0) + 0.05
    examples = [(*one[:3], (one[3] - centre) / spread, one[4]) for one in examples]
    first, second = torch.nn.Linear(centre.size, HIDDEN), torch.nn.Linear(HIDDEN, 1)
    network = torch.nn.Sequential(torch.nn.Dropout(0.2), first, torch.nn.ReLU(), second)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    steps = len(examples) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for batch in np.array_split(rng.permutation(len(examples)), steps):
            optimiser.zero_grad()
            loss(network, [examples[at] for at in batch], rng).backward()
            optimiser.step()
            schedule.step()
    hidden, biases, output, bias = (one.detach().numpy() for one in network.parameters())
    hidden = np.ascontiguousarray((hidden / spread).T)
    return {"hidden": hidden, "biases": biases - centre @ hidden, "output": output[0], "bias": bias}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("development", type=Path, help="gap-development.tsv")
    found = [one for _, one in examples_from(parser.parse_args().development) if one]
    safetensors.numpy.save_file(train(found), SCORER_PATH)
