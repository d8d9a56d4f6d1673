"""Whether a task file's workbook task can tell good work from bad."""

import io

from skilltax.core import Task


def workbook_fault(task: Task) -> str | None:
    """Each workbook among the inputs is tried as the output. So is an empty one, if none is."""
    if task.rubric.grader != "workbook" or not (position := task.rubric.spec.get("position")):
        return None
    from skilltax.graders.workbook import WorkbookGrader, task_fault

    books = [file.data for file in task.files if file.path.lower().endswith((".xlsx", ".xlsm"))]
    precise = bool(task.rubric.spec.get("precise"))
    for golden in task.rubric.files:
        for book in books or [_empty()]:
            if fault := task_fault(WorkbookGrader(), book, golden.data, position, precise):
                return fault
    return None


def _empty() -> bytes:
    import openpyxl

    stream = io.BytesIO()
    openpyxl.Workbook().save(stream)
    return stream.getvalue()
