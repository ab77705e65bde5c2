"""A Hugging Face cache that another library filled in part, or that is damaged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tamis.encoders.files import DEFAULT_ENCODER, find_files

NAME = "sentence-transformers/all-MiniLM-L12-v2"
PROGRAM = """
import sys, tamis
from tamis.encoders import encoder, files
try:
    found = files.find_files(sys.argv[1])
except tamis.TamisError as error:
    sys.exit(str(error))
print(encoder.open_encoder(found).usage.window, found.identity.digest)
"""


def fill_cache(name, kept=None):
    """Copies those of the encoder's files to a cache in the working folder. Returns their paths."""
    contents = find_files(name).contents
    source = contents["config.json"].parents[2]
    target = Path("hub", source.name)
    shutil.copytree(source / "refs", target / "refs")
    (target / "blobs").mkdir()
    paths = {file: target / contents[file].relative_to(source) for file in kept or contents}
    for file, path in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(contents[file].readlink())
        shutil.copy(contents[file], path.resolve())
    return paths


def opened(name, *, offline):
    """The window and the digest, or else the error."""
    env = os.environ | {"HF_HUB_CACHE": "hub", "HF_HUB_OFFLINE": str(int(offline))}
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, name], env=env, text=True, capture_output=True
    )
    return run.stdout.strip() or run.stderr.splitlines()[-1]


def test_settings_that_transformers_left_out_are_fetched_and_never_guessed(folder):
    fill_cache(NAME, ["config.json", "tokenizer.json", "model.safetensors"])
    assert "incomplete" in opened(NAME, offline=True)
    expected = f"128 {find_files(NAME).identity.digest}"
    assert opened(NAME, offline=False) == opened(NAME, offline=True) == expected


def test_a_full_cache_needs_no_network(folder):
    fill_cache(NAME)
    assert opened(NAME, offline=True).startswith("128 ")


def test_the_hub_is_asked_only_once_about_a_missing_config_file(folder):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    fill_cache(name)
    assert opened(name, offline=False) == opened(name, offline=True)
    assert opened(name, offline=True).startswith("512 ")


@pytest.mark.parametrize("file", ["tokenizer.json", "onnx/model_quantized.onnx"])
def test_a_damaged_download_is_fetched_again(folder, file):
    with fill_cache(DEFAULT_ENCODER)[file].open("r+b") as stream:
        stream.seek(300_000)
        stream.write(bytes(4096))
    assert "damaged" in opened(DEFAULT_ENCODER, offline=True)
    expected = f"256 {find_files(None).identity.digest}"
    assert (
        opened(DEFAULT_ENCODER, offline=False) == opened(DEFAULT_ENCODER, offline=True) == expected
    )
