"""The report's files in a study."""

from pathlib import Path

from skilltax.analysis.model import Report
from skilltax.analysis.report_input import ReportInput
from skilltax.study.durable import replacing
from skilltax.study.store import Study
from skilltax.views import report as views

PAGE = "report.html"


def save(report: Report, evidence: ReportInput, study: Study) -> None:
    """The page reads traces, so it is made again only when the figures have changed."""
    figures, document = views.as_json(report), study.folder / "report.json"
    unchanged = document.exists() and document.read_bytes() == figures.encode()
    if not (unchanged and (study.folder / PAGE).exists()):
        document.unlink(missing_ok=True)  # it is written last, and so vouches for the others
        save_page(report, evidence, study, study.folder / PAGE)
    _write(study.folder / "report.md", views.as_markdown(report))
    _write(document, figures)


def save_page(report: Report, evidence: ReportInput, study: Study | None, path: Path) -> None:
    from skilltax.views.page.render import as_html

    _write(path, as_html(report, evidence, study))


def _write(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="replace"))
