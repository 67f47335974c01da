"""What `check` and `scan` have found."""

from dataclasses import dataclass, field

from tierkeeper.admission.verdict import Finding, NotChecked, Verdict
from tierkeeper.files.documents import Document, Position
from tierkeeper.files.errors import InputError
from tierkeeper.files.manifests import Skipped


@dataclass(frozen=True, slots=True)
class Result:
    api_version: str
    kind: str
    namespace: str
    name: str
    verdict: Verdict
    document: Document | None = None  # None for an object from a live cluster

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}".replace(" /", " ", 1)

    @property
    def warned(self) -> bool:
        return bool(self.verdict.warnings)

    def position(self, finding: Finding) -> Position | None:
        return self.document.locate(finding.path) if self.document else None


@dataclass
class Report:
    results: list[Result] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def not_checked(self) -> list[NotChecked]:
        entries = (entry for result in self.results for entry in result.verdict.not_checked)
        return sorted(set(entries))

    @property
    def summary(self) -> dict[str, int]:
        """An object that is denied does not also count as warned."""
        return {
            "objects": len(self.results),
            "denied": sum(not result.verdict.allowed for result in self.results),
            "warned": sum(result.verdict.allowed and result.warned for result in self.results),
        }
