"""Adding to feed items the text of the pages that they link to."""

from collections import defaultdict
from collections.abc import Callable

from tamis.feeds.queue import load_candidates
from tamis.feeds.rules import NO_RULE, match_rules, read_rules
from tamis.fetch.articles import fetch_articles
from tamis.fetch.client import FetchError
from tamis.project.annotations import AnnotationLog
from tamis.project.full_text_search import reindex
from tamis.project.settings import Settings
from tamis.project.store import Project

_MAX_TRIES = 3
_MAX_PAGE_LENGTH = 100_000


def add_page_texts(
    project: Project, settings: Settings, on_progress: Callable[[float], None]
) -> tuple[int, list[tuple[str, str]]]:
    """Fetch the pages of the queue's candidates that no rule blocks, the newest first.

    Returns the number of items that got a text, and each URL that failed with the reason.
    """
    documents_by_url = _find_missing_pages(project, settings)
    failures = []
    added = 0
    articles = fetch_articles(reversed(documents_by_url), allow_private=settings.allow_private)
    for count, (url, result) in enumerate(articles, 1):
        documents = documents_by_url[url]
        with project.write_transaction() as database:
            if isinstance(result, FetchError):
                failures.append((url, str(result)))
                tries = _tries_used(result)
            else:
                for document in documents:
                    _store_page(project, document, result.text[:_MAX_PAGE_LENGTH])
                added += len(documents)
                tries = _MAX_TRIES
            statement = "UPDATE items SET page_tries = page_tries + ? WHERE document = ?"
            database.executemany(statement, ((tries, document) for document in documents))
        on_progress(count / len(documents_by_url))
    if added:
        with project.write_transaction():
            project.bump_revision()
    return added, failures


def _find_missing_pages(project: Project, settings: Settings) -> dict[str, list[int]]:
    with project.read_transaction() as database:
        candidates = load_candidates(project, AnnotationLog(project), settings)
        rules = read_rules(project)
        query = "SELECT document FROM items WHERE page_tries < ?"
        lacks_page = {document for (document,) in database.execute(query, [_MAX_TRIES])}
    rule_indices = match_rules(rules, candidates.items)
    documents_by_url = defaultdict(list)
    rows = zip(candidates.documents.tolist(), candidates.items["url"], rule_indices, strict=True)
    for document, url, rule_index in rows:
        is_blocked = rule_index != NO_RULE and rules[rule_index].action != "show"
        if url and document in lacks_page and not is_blocked:
            documents_by_url[url].append(document)
    return documents_by_url


def _tries_used(error: FetchError) -> int:
    """A permanent failure uses up all tries. A private address uses none, as it may be allowed."""
    if error.private_address:
        return 0
    return 1 if error.transient else _MAX_TRIES


def _store_page(project: Project, document: int, text: str) -> None:
    with reindex(project, document):
        project.database.execute(
            "UPDATE rows SET cells = json_set(cells, '$.page', ?) "
            "WHERE id = (SELECT row FROM documents WHERE id = ?)",
            [text, document],
        )
