"""The DATA folder, through which every write goes."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from edge.files import replacing, write_file
from edge.survey import SUFFIX, reading
from firmware_bridge.errors import RowscoutError
from ground_station.labels import SourcePicture, find_ratings

LABEL_NAMES = frozenset({"labels", "masks", "annotations", "points.csv", "ratings.csv"})


def default_data_folder(source: Path) -> Path:
    """The folder that already has the layout, or else one beside the photos."""
    source = source.resolve()
    if (source / "images").is_dir() or (source.is_dir() and find_ratings(source)):
        return source
    if source.name == "images" and LABEL_NAMES & {path.name.lower() for path in source.parent.iterdir()}:
        return source.parent
    return source.parent / f"{source.name if source.is_dir() else source.stem}-labels"


class DataFolder:
    """The folder of labels. No path that it gives leads outside it."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.id = hashlib.sha256(bytes(self.root)).hexdigest()[:16]

    def path(self, name: str | Path) -> Path:
        """A place in the folder, whatever links lie on the way."""
        path = self.root / name
        if not path.resolve().is_relative_to(self.root):
            raise RowscoutError(f"{path} leads out of {self.root}. Replace the link by a copy.")
        return path

    def named(self, name: str) -> Path:
        """The file of that name in any case, as training finds it."""
        found = (path.name for path in sorted(self.root.glob("*")) if path.name.lower() == name)
        return self.path(next(found, name))

    def write(self, path: Path, text: str) -> None:
        write_file(self.path(path), text.encode())

    def keep_original(self, path: Path) -> None:
        """Copy a file that another program wrote to originals/, before its first change."""
        copy = self.path(Path("originals") / path.relative_to(self.root))
        if not copy.exists():
            with replacing(copy) as draft:
                shutil.copyfile(path, draft)

    def keep(self, picture: SourcePicture) -> None:
        """Copy in the photo or survey. Call it before saving a label, so that none lacks its picture."""
        if picture.bunch:
            self._keep_survey(picture.bunch.survey_path, picture.bunch.survey_id)
        elif not (self.root / "images" / picture.name).exists():
            write_file(self.path(Path("images") / picture.name), picture.as_kept().encoded)

    def kept(self, picture: SourcePicture) -> SourcePicture:
        """The folder's own copy where it has one, which outlasts the original."""
        copy = self.root / "images" / picture.name
        return SourcePicture.of_file(self.path(copy)) if copy.is_file() else picture

    def _keep_survey(self, path: Path, survey_id: str) -> None:
        copy = self.path(Path("surveys") / Path(survey_id + SUFFIX).name)
        if not copy.exists() and not path.resolve().is_relative_to(self.root):
            with replacing(copy) as draft, reading(path) as survey, closing(sqlite3.connect(draft)) as target:
                survey.backup(target)
                target.execute("PRAGMA journal_mode = DELETE")
