"""Train the pronoun scorer on GAP's development split, and write its weights into the package.

Run it from the checkout, with the coref extra: python -m tools.train_pronoun_scorer FILE
"""

import argparse
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from tamis.rewrite.pronouns import SCORER_PATH
from tools.gap_examples import EncodedExample, make_examples

HIDDEN_UNITS = 128
EPOCHS = 8
BATCH_SIZE = 40
LEARNING_RATE = 2e-3
# This share of the examples loses its antecedents, so that the scorer learns to choose none.
ANTECEDENT_DROPOUT = 0.2


def batch_loss(
    network: torch.nn.Module, batch: list[EncodedExample], rng: np.random.Generator
) -> torch.Tensor:
    """Return the negative marginal log-likelihood of the allowed answers.

    The softmax runs over an example's mentions and "none", whose score is fixed at 0.
    """
    inputs = []
    targets = []
    for features, is_allowed, has_antecedent in batch:
        if has_antecedent and rng.random() < ANTECEDENT_DROPOUT:
            features = features[~is_allowed]
            is_allowed = is_allowed[~is_allowed]
            has_antecedent = False
        inputs.append(features)
        targets.append(torch.tensor([*is_allowed.tolist(), not has_antecedent]))
    scores = network(torch.tensor(np.vstack(inputs)))[:, 0]
    total = 0
    for mention_scores, allowed in zip(scores.split(list(map(len, inputs))), targets, strict=True):
        logits = torch.cat([mention_scores, torch.zeros(1)])
        total += logits.logsumexp(0) - logits[allowed].logsumexp(0)
    return total / len(batch)


def train(examples: list[EncodedExample]) -> dict[str, np.ndarray]:
    """Fit a network with one hidden layer, and return its weights for unscaled features."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    features = np.vstack([example.features for example in examples])
    mean = features.mean(axis=0)
    scale = features.std(axis=0) + 0.05
    examples = [e._replace(features=(e.features - mean) / scale) for e in examples]
    network = torch.nn.Sequential(
        torch.nn.Dropout(0.2),
        torch.nn.Linear(mean.size, HIDDEN_UNITS),
        torch.nn.ReLU(),
        torch.nn.Linear(HIDDEN_UNITS, 1),
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    steps = len(examples) // BATCH_SIZE
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, EPOCHS * steps)
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(len(examples)), steps):
            optimiser.zero_grad()
            batch_loss(network, [examples[row] for row in rows], rng).backward()
            optimiser.step()
            schedule.step()
    hidden, biases, output, bias = (tensor.detach().numpy() for tensor in network.parameters())
    # Fold the standardisation into the first layer.
    hidden = np.ascontiguousarray((hidden / scale).T)
    return {"hidden": hidden, "biases": biases - mean @ hidden, "output": output[0], "bias": bias}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("development", type=Path, help="gap-development.tsv")
    examples = make_examples(parser.parse_args().development)
    safetensors.numpy.save_file(train(examples), SCORER_PATH)


if __name__ == "__main__":
    main()
