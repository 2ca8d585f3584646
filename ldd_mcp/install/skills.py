"""Copying the skills to where a client looks, with a receipt that tells our files from yours."""

import hashlib
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ValidationError

from ldd_mcp import guides
from ldd_mcp.errors import LddError
from ldd_mcp.files import decode
from ldd_mcp.install.pending_edits import PendingEdits

RECEIPT = ".ldd-mcp.json"


def _in_a_skill(name: str) -> str:
    """A receipt may come with a repository, so it must name no path outside its folder."""
    path = PurePosixPath(name)
    plain = name.isprintable() and "\\" not in name and ":" not in name
    if not plain or len(path.parts) < 2 or path.is_absolute() or ".." in path.parts:
        raise ValueError("not a file in a skill")
    return name


class Receipt(BaseModel):
    """What `install` put in a skills folder."""

    clients: list[str] = []
    """Those that use the folder."""
    files: dict[Annotated[str, AfterValidator(_in_a_skill)], str] = {}
    """The digest of each skill file as we wrote it."""

    @classmethod
    def read(cls, pending: PendingEdits, folder: Path) -> Self:
        data = pending.read(folder / RECEIPT)
        try:
            return cls() if data is None else cls.model_validate_json(decode(data))
        except ValidationError as error:
            raise LddError(
                f"{folder / RECEIPT} is not a receipt that ldd-mcp can read, so it is left alone. "
                "Delete it and run this again."
            ) from error

    def write(self, pending: PendingEdits, folder: Path) -> None:
        self.files = dict(sorted(self.files.items()))
        text = self.model_dump_json(indent=2) + "\n"
        pending.write(folder / RECEIPT, text.encode() if self.clients else None)


def place(pending: PendingEdits, folder: Path, receipt: Receipt) -> list[str]:
    """Bring our skills up to date. Returns a note on each thing that was left alone."""
    notes = []
    wanted: dict[str, bytes] = {}
    for skill in guides.skill_names():
        files = _bundled(skill)
        if _is_foreign(pending, folder, skill, files, receipt):
            notes.append(f"{pending.scope.show(folder / skill)} is not ours, so it is left alone.")
        else:
            wanted |= files
    return notes + _settle(pending, folder, receipt, wanted)


def withdraw(pending: PendingEdits, folder: Path, receipt: Receipt) -> list[str]:
    return _settle(pending, folder, receipt, {})


def _settle(
    pending: PendingEdits, folder: Path, receipt: Receipt, wanted: dict[str, bytes]
) -> list[str]:
    notes = []
    for name in sorted(receipt.files.keys() | wanted.keys()):
        path, new = folder / name, wanted.get(name)
        current = pending.read(path)
        if current is not None and new is not None and digest(current) == digest(new):
            receipt.files[name] = digest(new)
        elif _is_linked(path, folder) or (
            current is not None and digest(current) != receipt.files.get(name)
        ):
            notes.append(f"{pending.scope.show(path)} was edited, so it is left alone.")
        elif new is None:
            pending.write(path, None)
            del receipt.files[name]
        else:
            pending.write(path, new)
            receipt.files[name] = digest(new)
    return notes


def _bundled(skill: str) -> dict[str, bytes]:
    paths = sorted((guides.SKILLS / skill).rglob("[!.]*"))
    return {p.relative_to(guides.SKILLS).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def _is_foreign(
    pending: PendingEdits, folder: Path, skill: str, files: dict[str, bytes], receipt: Receipt
) -> bool:
    path = folder / skill
    if path.is_symlink() or path.is_file():
        return True
    if any(name.startswith(f"{skill}/") for name in receipt.files):
        return False
    main = f"{skill}/SKILL.md"
    if (current := pending.read(folder / main)) is not None:
        return digest(current) != digest(files[main])
    return path.is_dir() and any(path.iterdir())


def _is_linked(path: Path, folder: Path) -> bool:
    return any(step.is_symlink() for step in (path, *path.parents) if folder in step.parents)


def digest(data: bytes) -> str:
    # git may change line ends on checkout, which is no edit.
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:32]
