"""The screening report: a PRISMA 2020 flow diagram, and a methods paragraph.

The boxes are those of the template for new reviews that searched databases and registers only
(Page et al. 2021, "The PRISMA 2020 statement"). A project holds one round of screening, so the
boxes for full texts and studies are left blank.
"""

from dataclasses import asdict
from datetime import date
from typing import Any

from tamis.data.files import AnyPath
from tamis.errors import quoted
from tamis.project.screening_summary import FlowCounts, ScreeningSummary
from tamis.report.blocks import Block, FlowDiagram, FlowStep, Heading
from tamis.report.screening_methods import write_methods

_BLANK = "(n = ______)"
_REFERENCES = (
    "Page MJ, McKenzie JE, Bossuyt PM, et al. The PRISMA 2020 statement: an updated guideline for "
    "reporting systematic reviews. BMJ 2021;372:n71.",
    "Callaghan MW, Müller-Hansen F. Statistical stopping criteria for automated screening in "
    "systematic reviews. Systematic Reviews, 2020.",
)


def write_screening_report(summary: ScreeningSummary, path: AnyPath) -> None:
    """Write the report as one printable HTML file."""
    from tamis.report.page import write_page

    write_page("Screening report", _build_blocks(summary), path)


def describe_status(summary: ScreeningSummary) -> str:
    """Return a sentence on whether the counts are final."""
    if summary.is_finished:
        return "Screening is complete."
    return "Screening is not finished, so these counts are provisional."


def screening_to_dict(summary: ScreeningSummary) -> dict[str, Any]:
    """Return the report's figures and its methods paragraph."""
    return asdict(summary.flow) | {
        "finished": summary.is_finished,
        "second_opinions": summary.evidence.second_opinions,
        "recall": summary.evidence.recall(summary.settings.confidence),
        "interventions": asdict(summary.interventions),
        "agreement": asdict(summary.agreement),
        "methods": write_methods(summary),
    }


def _build_blocks(summary: ScreeningSummary) -> list[Block]:
    return [
        f"Made on {date.today().isoformat()}. {describe_status(summary)}",
        Heading("PRISMA 2020 flow diagram"),
        FlowDiagram(_build_steps(summary)),
        f"Sources are named by their files. Reports sought are the records labelled "
        f"{quoted([summary.class_name])}. tamis knows nothing of full texts or studies, so those "
        "boxes are yours to fill in.",
        Heading("Methods"),
        write_methods(summary),
        Heading("References"),
        *_REFERENCES,
    ]


def _build_steps(summary: ScreeningSummary) -> list[FlowStep]:
    flow = summary.flow
    sources = [_with_count(name, count) for name, count in flow.sources.items()]
    sought = [_with_count("Reports sought for retrieval", flow.included + flow.bulk_included)]
    if flow.bulk_included:
        sought.append(_with_count("Of which included in bulk", flow.bulk_included))
    return [
        FlowStep(
            "Identification",
            [_with_count("Records identified", flow.identified), *sources],
            _list_unscreened(flow, summary.is_finished),
        ),
        FlowStep(
            "Screening", [_with_count("Records screened", flow.screened)], _list_exclusions(flow)
        ),
        FlowStep("", sought, [f"Reports not retrieved {_BLANK}"]),
        FlowStep(
            "",
            [f"Reports assessed for eligibility {_BLANK}"],
            [f"Reports excluded, with reasons {_BLANK}"],
        ),
        FlowStep(
            "Included",
            [f"Studies included in review {_BLANK}", f"Reports of included studies {_BLANK}"],
        ),
    ]


def _list_unscreened(flow: FlowCounts, is_finished: bool) -> list[str]:
    """Return the lines of the box of records that were removed before screening."""
    # Unread records are the tool's exclusions only once the stopping rule has been met.
    automated = flow.unread if is_finished else 0
    automated_title = "Records marked as ineligible by automation tools"
    if automated:
        automated_title += ": left unread when the stopping rule was met"
    optional_counts = {
        "Records not screened yet": flow.unread - automated,
        "Records skipped without a decision": flow.skipped,
        "Records excluded in bulk": flow.bulk_excluded,
        "Records included in bulk": flow.bulk_included,
    }
    return [
        "Records removed before screening:",
        _with_count("Duplicate records removed", flow.duplicates),
        _with_count(automated_title, automated),
        _with_count("Records removed for other reasons", flow.removed),
        *(_with_count(title, count) for title, count in optional_counts.items() if count),
    ]


def _list_exclusions(flow: FlowCounts) -> list[str]:
    lines = [_with_count("Records excluded", flow.excluded)]
    lines += [_with_count(name, count) for name, count in flow.reasons.items() if count]
    unexplained = flow.excluded - sum(flow.reasons.values())
    if 0 < unexplained < flow.excluded:
        lines.append(_with_count("No reason recorded", unexplained))
    if flow.conflicts:
        lines.append(_with_count("In addition, records with an open conflict", flow.conflicts))
    if removed := flow.removed_after_screening:
        lines.append(_with_count("In addition, records removed after screening", removed))
    return lines


def _with_count(title: str, count: int) -> str:
    return f"{title} (n = {count:,})"
