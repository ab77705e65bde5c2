"""On a real cluster of two nodes, which listens on loopback alone."""

import os
import signal
import socket
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tamis
from tamis import TamisError
from tamis.distributed import running_on
from tamis.distributed.connection import loopback_only
from tamis.native.cluster import current_cluster

# Ray leaves files and processes of its own unclosed, and warns of its own future.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning",
    "ignore::FutureWarning",
    "ignore::DeprecationWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
)


@pytest.fixture(scope="module")
def address():
    if not os.environ.get("CI"):
        pytest.importorskip("ray")
    with loopback_only():
        import ray
        from ray.cluster_utils import Cluster

        nodes = Cluster()
        try:
            for _ in range(2):
                nodes.add_node(num_cpus=1, include_dashboard=False, object_store_memory=150_000_000)
            assert nodes.address.startswith("127.0.0.1:")
            ray.init(nodes.address, log_to_driver=False)
            yield nodes.address
        finally:
            ray.shutdown()
            nodes.shutdown()


def test_both_nodes_work(address):
    import ray

    with running_on(address):
        nodes = current_cluster.get().map_in_order(
            lambda *_: time.sleep(0.2) or ray.get_runtime_context().get_node_id(), None, range(20)
        )
        assert len(set(nodes)) == 2


def test_predictions_equal_the_local_ones(address, model, ticket_frame, folder):
    Path("parts").mkdir()
    for at, part in enumerate(ticket_frame.iter_slices(100)):
        part.write_parquet(f"parts/{at}.parquet")
    local = tamis.predict(model, "parts", probabilities=True).table
    assert tamis.predict(model, "parts", probabilities=True, ray=address).table.equals(local)
    assert tamis.predict(model, "parts", "out/", probabilities=True, ray=address).rows == 600
    assert pl.read_parquet("out/*.parquet").equals(local)


def test_a_killed_worker_loses_nothing(address, model, folder):
    def kill_worker_once(text):
        if text == "last" and not (mark := folder / "killed").exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return text.isupper()

    classifier = tamis.Classifier(features=[kill_worker_once]).fit(["HI YOU", "hi you"], [1, 0])
    Path("parts").mkdir()
    for at in range(4):
        texts = ["HI", "hi"] * 50 + ["last"] * (at == 2)
        pl.DataFrame({"text": texts}).write_parquet(f"parts/{at}.parquet")
    found = tamis.predict(classifier, "parts", ray=address).table
    assert (folder / "killed").exists()
    assert found.equals(tamis.predict(classifier, "parts").table)


def test_cross_validation_scores_equal_the_local_ones(address, examples):
    data, models, grid = examples / "tickets.csv", ["fast", "balanced"], {"ngrams": [1, 2]}
    here, there = (tamis.compare(data, models, ray=one) for one in (None, address))
    assert [one.score for one in there.results] == [one.score for one in here.results]
    here, there = (tamis.tune(data, grid=grid, ray=one) for one in (None, address))
    assert (there.best, there.score) == (here.best, here.score)


def test_vectors_equal_the_local_ones(address, tickets, monkeypatch):
    monkeypatch.setenv("TAMIS_CACHE_MB", "0")
    texts = tickets[0][:50]
    assert np.allclose(tamis.embed(texts, ray=address), tamis.embed(texts), atol=2e-3)


def test_an_error_in_a_worker_is_raised_in_the_caller(address, model, folder):
    Path("parts").mkdir()
    Path("parts/a.parquet").write_text("not Parquet")
    with pytest.raises(TamisError, match=r"a\.parquet cannot be read as Parquet"):
        tamis.predict(model, "parts", "out/", ray=address)


def test_an_address_where_nothing_answers_is_refused_at_once(address, model):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(TamisError, match="No Ray cluster answers"):
            tamis.predict(model, ["hi"], ray=f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("target", "replacement"),
    [
        ("node.Node.start_api_server", None),
        ("ray_constants.ENABLE_RAY_CLUSTER", None),
        ("node.Node.start_head_processes", lambda self: None),
        ("services.get_node_ip_address", lambda: "127.0.0.1"),
    ],
    ids=["server renamed", "constant renamed", "server started elsewhere", "constant unused"],
)
def test_a_ray_that_cannot_be_kept_on_loopback_is_not_started(
    command, model, examples, monkeypatch, target, replacement
):
    if not os.environ.get("CI"):
        pytest.importorskip("ray")
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.shutdown", lambda: None)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started unguarded"))
    if replacement is None:
        monkeypatch.delattr(f"ray._private.{target}")
    else:
        monkeypatch.setattr(f"ray._private.{target}", replacement)
    outcome = command("predict", model, examples / "new.csv", "--ray", "local")
    assert outcome.status != 0
    assert outcome.err.count("\n") == 1
    assert "from contacting other machines" in outcome.err
