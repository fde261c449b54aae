"""What became of every file of a job."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

MOST_LISTED = 12


@dataclass
class Summary:
    """Each file is written, up to date, failed or passed over. The rest is about those that were written."""

    written: int = 0
    up_to_date: int = 0
    failed: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)
    exact: list[Path] = field(default_factory=list)
    bytes_before: int = 0
    bytes_after: int = 0

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(**{name: value + getattr(other, name) for name, value in vars(self).items()})

    def of_one_file(self, target: Path) -> str:
        """Returns the line for a job of one file that did not fail."""
        if self.up_to_date:
            return f"{target} is up to date"
        return f"wrote {target}{', exact' if self.exact else ''}{self._sizes()}"

    def of_many_files(self) -> str:
        """Returns lines whose counts add up to all that the job was given."""
        total = self.written + self.up_to_date + self.failed + self.passed_over.total()
        lines = [f"wrote {self.written} of {total} files{self._sizes()}"]
        if len(self.exact) > MOST_LISTED:
            folders = Counter(f"in {path.parent}" for path in self.exact)
            lines.append(f"  exact, {len(self.exact)} of them: {_listed(folders)}")
        elif self.exact:
            lines.append(f"  exact, {len(self.exact)} of them: {', '.join(map(str, self.exact))}")
        if self.up_to_date:
            lines.append(f"{self.up_to_date} were up to date")
        if self.failed:
            lines.append(f"{self.failed} failed")
        if self.passed_over:
            lines.append(f"{self.passed_over.total()} were passed over: {_listed(self.passed_over)}")
        return "\n".join(lines)

    def _sizes(self) -> str:
        return f": {self.bytes_before:,} bytes became {self.bytes_after:,}" if self.written else ""


def _listed(counts: Counter[str]) -> str:
    """The commonest first."""
    commonest = counts.most_common(MOST_LISTED)
    parts = [f"{count} {kind}" for kind, count in commonest]
    if rest := counts.total() - sum(count for _, count in commonest):
        parts.append(f"and {rest} more")
    return ", ".join(parts)
