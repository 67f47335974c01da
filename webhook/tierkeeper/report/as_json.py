"""A report as JSON."""

import json

from tierkeeper.kube.shapes import Json, field_name
from tierkeeper.report.model import Report, Result


def render_json(report: Report) -> str:
    return json.dumps(report_data(report), indent=2) + "\n"


def report_data(report: Report) -> Json:
    return {
        "results": [_result(result) for result in report.results],
        "notChecked": [entry._asdict() for entry in report.not_checked],
        "skipped": [{"file": entry.file, "reason": entry.reason} for entry in report.skipped],
        "errors": [
            {"file": error.file, "line": error.line, "column": error.column, "message": error.cause}
            for error in report.errors
        ],
        "summary": report.summary,
    }


def _result(result: Result) -> Json:
    verdict, document = result.verdict, result.document
    findings = []
    for finding in verdict.findings:
        position = result.position(finding)
        findings.append(finding.as_json() | (position._asdict() if position else {}))
    return {
        "file": document.file if document else None,
        "line": document.line if document else None,
        "apiVersion": result.api_version,
        "kind": result.kind,
        "namespace": result.namespace,
        "name": result.name,
        "allowed": verdict.allowed,
        "patch": verdict.patch,
        "findings": findings,
        "waived": [waived.as_json() for waived in verdict.waived],
        "defaults": [{"field": field_name(d.path), "value": d.value} for d in verdict.defaults],
        "skippedDefaults": [
            {"field": field_name(skipped.path), "reason": skipped.reason}
            for skipped in verdict.skipped_defaults
        ],
    }
