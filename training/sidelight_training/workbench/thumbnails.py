"""The pictures that a candidate table may come with."""

from sidelight_training.workbench.table import Table


def has_thumbnails(table: Table) -> bool:
    return "thumbnail" in table.frame


def thumbnail_png(table: Table, row: int) -> bytes | None:
    if not has_thumbnails(table) or row >= len(table.frame):
        return None
    folder = table.sources.table.parent
    path = (folder / table.frame["thumbnail"].iloc[row]).resolve()
    is_ours = path.is_relative_to(folder) and path.suffix == ".png" and path.is_file()
    return path.read_bytes() if is_ours else None
