"""The figures of a markdown report on disk, and how they are told from the user's own files in the same folder.

Each figure carries a seal: a comment with a checksum of its name and content. A file whose seal is intact is ours, and
may be replaced or removed. Any other file was drawn, edited, renamed or linked by the user, and is never touched.
"""

import hashlib
import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.plot.canvas import as_svg
from analysis.writing import PathLike, check_destination, write_file
from analysis.writing.destination import real_path

_END = b"</svg>"
_SEAL = re.compile(rb"<!-- checksum [0-9a-f]+ -->\n")
_CHECKSUM_DIGITS = 16


@dataclass(frozen=True)
class FigureFolder:
    """`NAME-figures`, beside the report `NAME.md`."""

    report: Path

    @property
    def path(self) -> Path:
        return real_path(self.report.parent) / f"{self.report.stem}-figures"

    def sealed(self, name: str, svg: bytes) -> bytes:
        """The figure as it is stored under this name."""
        # NAME.md and NAME.txt share the folder, and the suffix keeps each from taking the other's figures for its own.
        owner = f"{self.report.suffix.lower()} {name} ".encode(errors="replace")
        checksum = hashlib.sha256(owner + svg).hexdigest()[:_CHECKSUM_DIGITS]
        drawing, end, rest = svg.rpartition(_END)
        return drawing + f"<!-- checksum {checksum} -->\n".encode() + end + rest

    def own_files(self) -> set[Path]:
        """The figures that an earlier version of the report left, and that nobody has changed since."""
        return {file for file in self.path.glob("*.svg") if self._is_own(file)}

    def free_name(self, name: str) -> str:
        """This name, or if the user has a file there, the first of `NAME-2.svg`, `NAME-3.svg`, ... that is free."""
        numbered = (f"{Path(name).stem}-{number}.svg" for number in itertools.count(2))
        return next(each for each in itertools.chain([name], numbered) if self._is_free(self.path / each))

    def _is_free(self, file: Path) -> bool:
        return self._is_own(file) or not (file.exists() or file.is_symlink())

    def _is_own(self, file: Path) -> bool:
        if file.is_symlink() or not file.is_file():
            return False
        try:
            stored = file.read_bytes().replace(b"\r\n", b"\n")  # git on Windows changes the ends of lines
        except OSError:
            return False
        return stored == self.sealed(file.name, _SEAL.sub(b"", stored))


def save_figure(drawing: Any, path: PathLike) -> None:
    """Save a matplotlib Figure, or the figure of some Axes, as SVG with the same bytes every time."""
    write_file(check_destination(path, [".svg"]), as_svg(drawing))
