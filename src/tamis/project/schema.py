"""The tables of a project file, which docs/reference/project-format.md describes.

SQL names are fixed by the format, so some differ from the code's: a `lot` is a random key, a
`person` an annotator, `handouts` are reservations, `favoured` holds the priority documents, and
`marks` are the fingerprints of feed items.
"""

import sqlite3

APPLICATION_ID = 0x74616D73
"""Marks a SQLite file as a project. It is stored at byte 68, and reads "tams" in ASCII."""

# Step n takes a file from version n to n + 1. A step that was released never changes.
MIGRATIONS = [
    [
        f"PRAGMA application_id = {APPLICATION_ID}",
        "CREATE TABLE project (settings TEXT NOT NULL, revision INTEGER NOT NULL)",
        "INSERT INTO project VALUES ('{}', 0)",
        """CREATE TABLE imports (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL, time REAL NOT NULL,
            columns BLOB NOT NULL, fields TEXT NOT NULL, last_judgement INTEGER NOT NULL)""",
        """CREATE TABLE documents (
            id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, row INTEGER NOT NULL, lot REAL,
            import INTEGER NOT NULL REFERENCES imports)""",
        """CREATE TABLE rows (
            id INTEGER PRIMARY KEY, import INTEGER NOT NULL REFERENCES imports,
            document INTEGER NOT NULL REFERENCES documents, cells TEXT NOT NULL)""",
        "CREATE INDEX rows_by_import ON rows (import)",
        "CREATE INDEX rows_by_document ON rows (document)",
        """CREATE VIRTUAL TABLE words USING fts5 (
            text, content = '', tokenize = 'porter unicode61 remove_diacritics 2')""",
        """CREATE TABLE classes (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL, merged_into INTEGER REFERENCES classes)""",
        "CREATE TABLE spellings (key TEXT PRIMARY KEY, class INTEGER NOT NULL REFERENCES classes)",
        """CREATE TABLE judgements (
            id INTEGER PRIMARY KEY, document INTEGER NOT NULL REFERENCES documents,
            person TEXT NOT NULL, time REAL NOT NULL, action TEXT NOT NULL, classes TEXT NOT NULL,
            chosen TEXT NOT NULL, sought INTEGER, note TEXT NOT NULL,
            undoes INTEGER REFERENCES judgements, import INTEGER REFERENCES imports,
            request TEXT UNIQUE)""",
        """CREATE TABLE handouts (
            document INTEGER NOT NULL REFERENCES documents, person TEXT NOT NULL,
            time REAL NOT NULL, chosen TEXT NOT NULL, sought INTEGER,
            PRIMARY KEY (document, person))""",
        "CREATE TABLE tokens (person TEXT PRIMARY KEY, hash BLOB NOT NULL, owner INTEGER NOT NULL)",
    ],
    [
        """CREATE TABLE sources (
            id INTEGER PRIMARY KEY AUTOINCREMENT, address TEXT NOT NULL, title TEXT NOT NULL,
            named INTEGER NOT NULL, state TEXT NOT NULL, fetched REAL, error TEXT,
            failures INTEGER NOT NULL, not_before REAL NOT NULL, items INTEGER NOT NULL)""",
        """CREATE TABLE items (
            document INTEGER PRIMARY KEY REFERENCES documents, arrived REAL NOT NULL,
            page_tries INTEGER NOT NULL)""",
        """CREATE TABLE marks (
            mark INTEGER PRIMARY KEY, document INTEGER NOT NULL REFERENCES documents,
            source INTEGER NOT NULL)""",
        """CREATE TABLE rules (
            id INTEGER PRIMARY KEY AUTOINCREMENT, action TEXT NOT NULL, kind TEXT NOT NULL,
            value TEXT NOT NULL, UNIQUE (kind, value))""",
        """CREATE TABLE provisional (
            document INTEGER PRIMARY KEY REFERENCES documents,
            class INTEGER NOT NULL REFERENCES classes, person TEXT NOT NULL, time REAL NOT NULL)""",
        "CREATE TABLE favoured (document INTEGER PRIMARY KEY REFERENCES documents)",
        "CREATE INDEX documents_by_import ON documents (import) WHERE lot IS NOT NULL",
    ],
    [
        "ALTER TABLE imports ADD repeats INTEGER NOT NULL DEFAULT 0",
        """CREATE TABLE merges (
            document INTEGER PRIMARY KEY REFERENCES documents,
            merged_into INTEGER NOT NULL REFERENCES documents)""",
        "CREATE TABLE styles (id INTEGER PRIMARY KEY, cells BLOB NOT NULL)",
    ],
]


def read_version(database: sqlite3.Connection) -> int:
    """Return the format version of a project file."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection) -> None:
    """Bring a file to the newest format. Call this in a transaction, so that it is atomic."""
    for step in MIGRATIONS[read_version(database) :]:
        for statement in step:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
