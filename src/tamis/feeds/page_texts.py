"""Give items the text of the pages that they link to."""

from collections import defaultdict
from collections.abc import Callable

from tamis.feeds.queue import load_candidates
from tamis.feeds.rules import match_rules, read_rules
from tamis.fetch.articles import fetch_articles
from tamis.fetch.client import FetchError
from tamis.project.annotations import AnnotationLog
from tamis.project.full_text_search import reindexing
from tamis.project.settings import Settings
from tamis.project.store import Project

_TRIES, _LONGEST_PAGE = 3, 100_000


def add_page_texts(
    project: Project, settings: Settings, done: Callable[[float], None]
) -> tuple[int, list[tuple[str, str]]]:
    """For the items that the queue works on and no rule blocks. Returns the number that got a
    text, and each link that failed with the reason."""
    with project.read_transaction() as database:
        candidates, rules = (
            load_candidates(project, AnnotationLog(project), settings),
            read_rules(project),
        )
        query = "SELECT document FROM items WHERE page_tries < ?"
        wanting = {document for (document,) in database.execute(query, [_TRIES])}
    owners, failures, added = defaultdict(list), [], 0
    deciders = match_rules(rules, candidates.items)
    for document, link, at in zip(
        candidates.documents.tolist(), candidates.items["url"], deciders, strict=True
    ):
        if link and document in wanting and (at < 0 or rules[at].action == "show"):
            owners[link].append(document)
    articles = fetch_articles(reversed(owners), allow_private=settings.allow_private)
    for count, (link, found) in enumerate(articles, 1):
        tries = _TRIES
        with project.write_transaction() as database:
            if isinstance(found, FetchError):
                failures.append((link, str(found)))
                tries = 0 if found.private_address else 1 if found.transient else _TRIES
            for document in owners[link]:
                if not isinstance(found, FetchError):
                    _store(project, document, found.text[:_LONGEST_PAGE])
                    added += 1
                statement = "UPDATE items SET page_tries = page_tries + ? WHERE document = ?"
                database.execute(statement, [tries, document])
        done(count / len(owners))
    if added:
        with project.write_transaction():
            project.update_settings()
    return added, failures


def _store(project: Project, document: int, text: str) -> None:
    with reindexing(project, document):
        project.database.execute(
            "UPDATE rows SET cells = json_set(cells, '$.page', ?) "
            "WHERE id = (SELECT row FROM documents WHERE id = ?)",
            [text, document],
        )
