"""Saving and opening a run: one JSON document and one safetensors file.

The tensors go under a new name, and then the document that names them is swapped in. That one
rename is the commit, so a crash at any moment leaves the old state or the new one.
"""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import safetensors
import safetensors.torch
import xxhash
from filelock import FileLock, Timeout

from twoview.aliases import Json
from twoview.data.writing import write_durably
from twoview.encoders.base import Weights
from twoview.errors import InputError

FORMAT = 2
RUN, CHECKPOINT = "run", "checkpoint"
REPORT = "report.html"
MAX_DOCUMENT_BYTES = 256 << 20
MAX_TENSOR_BYTES = 32 << 30
_TENSOR_FILE = re.compile(r"(run|checkpoint)-[0-9a-f]{12}\.safetensors")


def holds(folder: Path, what: str) -> bool:
    return (folder / f"{what}.json").exists()


def revision(folder: Path) -> str | None:
    """A name that changes whenever the folder's run is saved."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(_read(folder / f"{RUN}.json", MAX_DOCUMENT_BYTES))["tensors"])
    return None


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if the process is killed."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file: give a folder for the run.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / ".twoview.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another program is writing the run in {folder}: wait for it, or use another folder."
        ) from None
    except OSError as error:
        raise InputError(f"The run in {folder} cannot be written ({error.strerror}).") from None
    with held:
        yield


def require_empty(folder: Path) -> None:
    """Refuse a folder in which saving would replace something."""
    if holds(folder, CHECKPOINT):
        raise InputError(f"{folder} holds an unfinished run: use --resume, or --overwrite.")
    if holds(folder, RUN) or (folder / REPORT).exists():
        raise InputError(f"{folder} already holds a run: choose another folder, or --overwrite.")


def discard(folder: Path, what: str, keep: str | None = None) -> None:
    if keep is None:
        (folder / f"{what}.json").unlink(missing_ok=True)
    for path in folder.glob(f"*{what}-*.safetensors*"):
        name = path.name.removeprefix(".").removesuffix(".partial")
        if name != keep and _TENSOR_FILE.fullmatch(name):
            with suppress(PermissionError):  # Windows keeps an open file, until the next save
                path.unlink()


def save(folder: Path, what: str, document: Json, tensors: Weights) -> str:
    """Gives the new revision. The caller is `writing` the folder."""
    # Copies, because safetensors refuses tensors that share memory.
    content = safetensors.torch.save(
        {
            name: tensor.detach().to("cpu", copy=True).contiguous()
            for name, tensor in tensors.items()
        }
    )
    name = f"{what}-{uuid.uuid4().hex[:12]}.safetensors"
    header = {"format": FORMAT, "tensors": name, "checksum": xxhash.xxh3_64_hexdigest(content)}
    write_durably(folder / name, content)
    write_durably(folder / f"{what}.json", json.dumps(header | document).encode())
    discard(folder, what, keep=name)
    return name


def save_report(folder: Path, page: str | None) -> None:
    if page is None:
        (folder / REPORT).unlink(missing_ok=True)
    else:
        write_durably(folder / REPORT, page.encode(errors="replace"))


def damaged(folder: Path, cause: object) -> InputError:
    return InputError(f"The run in {folder} is damaged ({cause}): restore it, or fit again.")


def _read(path: Path, limit: int) -> bytes:
    if not path.is_file():
        raise damaged(path.parent, f"{path.name} is missing")
    if path.stat().st_size > limit:
        raise damaged(path.parent, f"{path.name} is over the limit of {limit >> 20:,} MB")
    return path.read_bytes()


def load_report(folder: Path) -> str | None:
    path = folder / REPORT
    return _read(path, MAX_DOCUMENT_BYTES).decode(errors="replace") if path.exists() else None


def load(folder: Path, what: str) -> tuple[Json, Weights]:
    """The document and the tensors, in the format that they were saved in."""
    if not holds(folder, what):
        raise InputError(f"{folder} is not a run: give the folder that `twoview fit` wrote.")
    document: Json = {}
    try:
        document = json.loads(_read(folder / f"{what}.json", MAX_DOCUMENT_BYTES))
        if document["format"] > FORMAT:
            raise InputError(
                f"{folder} was saved by a newer twoview (format {document['format']}): upgrade."
            )
        if not _TENSOR_FILE.fullmatch(document["tensors"]):
            raise damaged(folder, "it names weights outside the folder")
        content = _read(folder / document["tensors"], MAX_TENSOR_BYTES)
        if xxhash.xxh3_64_hexdigest(content) != document["checksum"]:
            raise damaged(folder, f"{document['tensors']} has changed since it was saved")
        return document, safetensors.torch.load(content)
    except (InputError, FileNotFoundError):
        if what == RUN and document and revision(folder) != document.get("tensors"):
            return load(folder, what)  # A writer replaced it meanwhile
        raise
    except (ValueError, KeyError, TypeError, RecursionError, safetensors.SafetensorError) as error:
        raise damaged(folder, f"{what}.json cannot be understood: {error}") from None
