"""What a file holds, by its name; and whether some texts are names of files."""

import os
from collections.abc import Sequence
from pathlib import Path

PICTURES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".heic", ".heif", ".hif"),
)
TEXTS = (".txt", ".md")
RECORDINGS = (".csv", ".tsv", ".npy", ".parquet")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
TABLES = (*TEXT_TABLES, ".parquet", *WORKBOOKS)
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_OTHERS = (
    *(".m4a", ".aac", ".mid", ".wma"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".pdf", ".doc", ".docx", ".pptx", ".rtf"),
    *(".svg", ".psd", ".jp2", ".jxl", ".dng", ".cr2", ".nef", ".arw", ".raw", ".dcm", ".nii"),
    *(".json", ".xml", ".html", ".eml", ".log", ".npz", ".mat", ".h5", ".hdf5", ".nc", ".fits"),
    *(".edf", ".pt", ".pkl", ".bin", ".dat", ".tar"),
)
FILES = (*PICTURES, *TEXTS, *RECORDINGS, *TABLES, *COMPRESSED, *_OTHERS)
# Each `media.Medium` adds its own.
CONTENTS = (
    dict.fromkeys(RECORDINGS, "recordings")
    | dict.fromkeys(TEXTS, "texts")
    | dict.fromkeys(PICTURES, "pictures")
)


def suffix_of(path: str | os.PathLike[str]) -> str:
    """In lower case. A compressed text file has that of its content."""
    rest, last = os.path.splitext(os.fspath(path).lower())  # noqa: PTH122 - a Path is far slower
    if last in COMPRESSED and rest.endswith(TEXT_TABLES):
        return suffix_of(rest)
    return last


def mostly(matches: int, count: int) -> bool:
    return matches >= 0.8 * count > 0 or matches == count - 1 > 1


def are_paths(texts: Sequence[str], root: Path, suffixes: tuple[str, ...] = ()) -> bool:
    """A few sentences may end in a file's name by chance, so those must be files that exist."""
    suffixes = suffixes or (*FILES, *CONTENTS)
    found = [text for text in texts if text.lower().endswith(suffixes) and "\n" not in text]
    if not mostly(len(found), len(texts)):
        return False
    return len(found) >= 10 or all(" " not in t or is_file(root, t) for t in found)


def printable(name: object) -> str:
    """A file's name need not be valid text."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def located(root: Path, text: str) -> Path:
    return root / text.strip().replace("\\", "/")


def is_file(root: Path, text: str) -> bool:
    return os.path.isfile(located(root, text))  # noqa: PTH113 - Path.is_file raises on a long text
