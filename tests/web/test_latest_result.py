"""Background results say which version of the project they reflect."""

import queue

from tamis.web.services.job import LatestResult


def test_an_outdated_result_keeps_its_version_until_the_new_one_is_ready():
    scores = queue.SimpleQueue()
    latest = LatestResult(lambda _: {"score": scores.get()}, "It failed.")

    def finish(score, *arguments, **options):
        scores.put(score)
        while (result := latest.get(*arguments, **options))["working"]:
            pass
        return result

    assert finish(0.9, 1, "ten labels") == {"score": 0.9, "version": 1, "working": False}
    # A change that is no input, such as an invitation, starts no job.
    assert latest.get(2, "ten labels") == {"score": 0.9, "version": 2, "working": False}
    assert latest.get(3, "twenty", wait=False) == {"score": 0.9, "version": 1, "working": True}
    # The job for twenty labels is still running, and its result is behind when it comes.
    scores.put(0.7)
    assert finish(0.5, 4, "thirty") == {"score": 0.5, "version": 4, "working": False}
    assert latest.get(5, "thirty", scope="renamed", wait=False) == {"working": True}
    assert finish(0.5, 5, "thirty", scope="renamed")["version"] == 5
