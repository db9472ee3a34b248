"""Find the files of a corpus, and stream their text in blocks."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from motjuste.errors import InputError
from motjuste.index.count_files import is_count_file
from motjuste.index.storage import is_index
from motjuste.text.document import strip_markup
from motjuste.text.markup.detection import get_markup_by_name
from motjuste.utils.progress import format_duration, track_task
from motjuste.utils.text_io import NotTextError, open_text, translate_read_errors

BLOCK_SIZE = 1 << 20
"""In characters."""

_BLOCKS_PER_MARKUP_CHUNK = 16
_MAX_LOGGED_PATHS = 3
_MAX_COUNT_FILE_FRACTION = 0.1
# Next to its counts, Web 1T has a second copy of its unigrams, their total, and tables of contents.
_WEB_1T_METADATA_PATTERN = re.compile(r"vocab_cs(\.gz)?|total|\dgm\.idx")
_LATEX_AUXILIARY_PATTERN = re.compile(
    r".*\.(aux|bbl|bcf|bib|blg|bst|cls|eps|fdb_latexmk|fls|lo[ft]|nav|snm|sty|svg|synctex\.gz|toc)"
)

_logger = logging.getLogger("motjuste")


class CorpusFiles:
    """The distinct files in or under `paths`.

    Directory entries that are not text are skipped with a warning. Unless `are_counts`, a count file is an error:
    as running text, each of its phrases would count once.
    """

    def __init__(self, paths: Sequence[Path], *, are_counts: bool, encoding: str | None = None) -> None:
        self.read_count = 0
        """The number of files that have been read as text."""
        self._explicit_paths = set(paths)
        self._are_counts = are_counts
        self._encoding = encoding
        self._skipped_paths_by_reason: dict[str, list[Path]] = defaultdict(list)
        self._files = list({file.resolve(): file for path in paths for file in self._find_files(path)}.values())
        self._total_bytes = sum(path.stat().st_size for path in self._files)
        self._count_file_bytes = 0

    def read(self) -> Iterator[tuple[Path, Iterator[str]]]:
        """Yield each path with its text, in blocks, and report progress. Markup, such as LaTeX, is stripped."""
        total_bytes = self._total_bytes
        bytes_read = 0
        with track_task("Reading") as task:

            def report_progress(byte_count: int) -> None:
                nonlocal bytes_read
                bytes_read += byte_count
                if 0 < bytes_read <= total_bytes:
                    remaining = format_duration(task.elapsed_seconds * (total_bytes / bytes_read - 1))
                    status = f"Reading: {bytes_read / 1e6:,.0f} of {total_bytes / 1e6:,.0f} MB, {remaining} left"
                    task.update(bytes_read / total_bytes, status)

            for path in self._files:
                blocks = self._read_blocks(path, report_progress)
                markup = None if self._are_counts else get_markup_by_name(path.name)
                yield path, _strip_markup_from_blocks(blocks, markup) if markup else blocks
        self._log_skipped_paths()

    def _find_files(self, path: Path) -> Iterator[Path]:
        if path.is_file():
            yield path
            return
        if not path.is_dir():
            reason = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{path} {reason}; expected a text file or a directory of text files.")
        with translate_read_errors(path):
            if is_index(path):
                self._skip_path(path, "an index")
                return
            entries = sorted(path.iterdir())
        for entry in entries:
            if entry.name.startswith("."):
                self._skip_path(entry, "hidden")
            elif self._are_counts and _WEB_1T_METADATA_PATTERN.fullmatch(entry.name):
                self._skip_path(entry, "Web 1T metadata")
            elif not self._are_counts and _is_latex_auxiliary(entry):
                self._skip_path(entry, "LaTeX auxiliary files")
            elif entry.is_file() or entry.is_dir(follow_symlinks=False):
                yield from self._find_files(entry)
            else:
                self._skip_path(entry, "a link or special file")

    def _skip_path(self, path: Path, reason: str) -> None:
        self._skipped_paths_by_reason[reason].append(path)

    def _log_skipped_paths(self) -> None:
        for reason, paths in self._skipped_paths_by_reason.items():
            listing = ", ".join(map(str, paths[:_MAX_LOGGED_PATHS]))
            if len(paths) > _MAX_LOGGED_PATHS:
                listing += f" and {len(paths) - _MAX_LOGGED_PATHS:,} more"
            _logger.warning("Skipped as %s: %s.", reason, listing)

    def _read_blocks(self, path: Path, report_progress: Callable[[int], None]) -> Iterator[str]:
        """Decompress and decode a file. `report_progress` receives the bytes on disk that each block consumed."""
        try:
            with open_text(path, self._encoding, newline=None) as stream:
                first_block = stream.read_block(BLOCK_SIZE)
                if not self._are_counts and is_count_file(first_block):
                    self._reject_count_file(path)
                    return
                self.read_count += 1
                offset = 0
                for block in chain([first_block], iter(lambda: stream.read_block(BLOCK_SIZE), "")):
                    report_progress(stream.file.tell() - offset)
                    offset = stream.file.tell()
                    yield block
        except NotTextError:
            if path in self._explicit_paths:
                raise
            self._skip_path(path, "not text")

    def _reject_count_file(self, path: Path) -> None:
        """Raise InputError, unless count files are a small part of a directory, such as a paper's table of results."""
        self._skip_path(path, "count files")
        self._count_file_bytes += path.stat().st_size
        if path in self._explicit_paths or self._count_file_bytes > _MAX_COUNT_FILE_FRACTION * self._total_bytes:
            raise InputError(
                f"{path} is a count file, with a phrase and a number on each line; expected running text. "
                "Leave it out or, to index its counts, set `counts`."
            )


def _is_latex_auxiliary(path: Path) -> bool:
    is_latex_output = path.suffix in (".log", ".out") and path.with_suffix(".tex").exists()
    return is_latex_output or _LATEX_AUXILIARY_PATTERN.fullmatch(path.name.lower()) is not None


def _strip_markup_from_blocks(blocks: Iterator[str], markup: str) -> Iterator[str]:
    """Strip markup in chunks that end at a paragraph break. A document of any normal size is a single chunk."""
    remainder = ""
    while chunk := "".join(islice(blocks, _BLOCKS_PER_MARKUP_CHUNK)):
        text = remainder + chunk
        remainder = ""
        is_full_chunk = len(chunk) >= _BLOCKS_PER_MARKUP_CHUNK * BLOCK_SIZE
        if is_full_chunk and (paragraph_end := text.rfind("\n\n")) > 0:
            text, remainder = text[:paragraph_end], text[paragraph_end:]
        yield strip_markup(text, markup)
    yield strip_markup(remainder, markup)
