"""`tamis.backup`: make a consistent copy of a project."""

from tamis.interface.functions import takes
from tamis.options.commands.backup import BackupOptions
from tamis.project.backup import copy_project
from tamis.project.store import Project
from tamis.results.backup import BackupResult


@takes(BackupOptions)
def backup(options: BackupOptions) -> BackupResult:
    """Copy a whole project, even while people are labelling.

    The only file that it will replace is an older backup that holds nothing the project lacks,
    apart from what was undone or purged since.
    """
    with Project(options.project) as project:
        copy_project(project, options.output)
    with Project(options.output) as copy:
        return BackupResult(
            documents=copy.query_value(
                "SELECT count(*) FROM documents WHERE id NOT IN (SELECT document FROM removed)"
            ),
            judgements=copy.query_value("SELECT count(*) FROM judgements"),
            output=str(options.output),
            notes=[],
        )
