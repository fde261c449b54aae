"""What became of every file of a job."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ...common.disk_blocks import on_disk
from .outcomes import Outcome

MOST_LISTED = 12


@dataclass
class Summary:
    """Each file is written, up to date, failed or passed over. The rest is about those that were written.

    `in_shards` counts the images within shards, and `copied` both those and files, by the reason.
    """

    written: int = 0
    up_to_date: int = 0
    failed: int = 0
    passed_over: Counter[str] = field(default_factory=Counter)
    copied: Counter[str] = field(default_factory=Counter)
    in_shards: int = 0
    unkept: int = 0
    exact_by_folder: Counter[str] = field(default_factory=Counter)
    first_exact: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    bytes_before: int = 0
    bytes_after: int = 0
    on_disk_before: int = 0
    on_disk_after: int = 0

    def add(self, other: "Summary") -> None:
        """Adds another part of the job to this."""
        for name, value in vars(other).items():
            if isinstance(value, Counter):
                getattr(self, name).update(value)
            else:
                setattr(self, name, getattr(self, name) + value)
        del self.first_exact[MOST_LISTED:]

    def note(self, source: str, target: str, outcome: Outcome) -> None:
        """Counts what is remarkable about one image."""
        self.unkept += outcome.unkept
        if outcome.problem:
            self.problems.append(f"{source}: {outcome.problem}")
        if outcome.copied:
            self.copied[outcome.copied] += 1
        if outcome.exact:
            self.exact_by_folder[f"in {Path(target).parent}"] += 1
            self.first_exact += [target][: MOST_LISTED - len(self.first_exact)]

    def count_written(self, sizes_before: list[int], size_after: int) -> None:
        """Counts one output, which was made from files of these sizes."""
        self.written += 1
        self.bytes_before += sum(sizes_before)
        self.bytes_after += size_after
        self.on_disk_before += on_disk(sizes_before)
        self.on_disk_after += on_disk([size_after])

    def fail(self, source: str | Path, reason: str) -> None:
        """Counts a file that has no output."""
        self.failed += 1
        self.problems.append(f"{source}: {reason}")

    def of_one_file(self, target: str) -> str:
        """Returns the lines for a job of one file that did not fail."""
        if self.up_to_date:
            return f"{target} is up to date"
        # An exact image may have needed another suffix than was planned.
        written = f"{self.first_exact[0]}, exact" if self.first_exact and not self.in_shards else target
        return "\n".join([f"wrote {written}{self._sizes()}", *self._of_contents()])

    def of_many_files(self) -> str:
        """Returns lines whose counts add up to all that the job was given. Indented ones are details."""
        total = self.written + self.up_to_date + self.failed + self.passed_over.total()
        lines = [f"wrote {self.written} of {total} files{self._sizes()}"]
        if self.written:
            lines.append(f"  on disk, {self.on_disk_before:,} bytes became {self.on_disk_after:,}")
        if exact := self.exact_by_folder.total():
            which = _listed(self.exact_by_folder) if exact > MOST_LISTED else ", ".join(self.first_exact)
            lines.append(f"  exact, {exact} of them: {which}")
        lines += self._of_contents()
        if self.up_to_date:
            lines.append(f"{self.up_to_date} were up to date")
        if self.failed:
            lines.append(f"{self.failed} failed")
        if self.passed_over:
            lines.append(f"{self.passed_over.total()} were passed over: {_listed(self.passed_over)}")
        return "\n".join(lines)

    def _of_contents(self) -> list[str]:
        lines = [f"  in shards, {self.in_shards} images"] if self.in_shards else []
        if self.unkept:
            lines.append(f"  no quality keeps the answer for {self.unkept} of them, so they lost nothing")
        if self.copied:
            lines.append(f"  copied, {self.copied.total()} of them: {_listed(self.copied)}")
        return lines

    def _sizes(self) -> str:
        return f": {self.bytes_before:,} bytes became {self.bytes_after:,}" if self.written else ""


def _listed(counts: Counter[str]) -> str:
    """The commonest first."""
    commonest = counts.most_common(MOST_LISTED)
    parts = [f"{count} {kind}" for kind, count in commonest]
    if rest := counts.total() - sum(count for _, count in commonest):
        parts.append(f"and {rest} more")
    return ", ".join(parts)
