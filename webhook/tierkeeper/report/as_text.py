"""A report for a terminal."""

from collections.abc import Iterator

from tierkeeper.kube.text_safety import printable
from tierkeeper.report.model import Report, Result

_LABELS = {"enforce": "denied", "warn": "warning", "audit": "audit"}


def render_text(report: Report) -> str:
    lines = [line for result in report.results for line in _result(result)]
    lines += [f"not checked: [{entry.rule}] {entry.reason}" for entry in report.not_checked]
    lines += [f"skipped: {entry.file}: {entry.reason}" for entry in report.skipped]
    lines.append("{objects} objects, {denied} denied, {warned} warned".format(**report.summary))
    return "".join(f"{printable(line)}\n" for line in lines)


def _result(result: Result) -> Iterator[str]:
    verdict, document = result.verdict, result.document
    if verdict.findings or verdict.skipped_defaults:
        yield f"{document.file}:{document.line}: {result.title}" if document else result.title
        for finding in verdict.findings:
            yield f"  {_LABELS[finding.mode]} {finding}"
        for skipped in verdict.skipped_defaults:
            yield f"  warning {skipped}"
        yield ""
