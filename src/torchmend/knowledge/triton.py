"""Triton's series, and the releases and fixes of triton-windows."""

from torchmend.knowledge.tables import remembered, rows, table
from torchmend.model.record import record
from torchmend.model.versions import numbers, satisfies, series


@record
class TritonSeries:
    version: str
    ptxas: str
    oldest_sm: int
    source: str
    newest_sm: int | None = None


@record
class TritonWindowsRelease:
    version: str
    pythons: tuple[str, ...]
    source: str


@record
class WindowsFix:
    post: int
    key: str
    change: str
    source: str


def all_triton_series() -> tuple[TritonSeries, ...]:
    return rows("triton", "series", TritonSeries)


def triton_series(version: str) -> TritonSeries | None:
    """A series newer than the table inherits the last row: no release has lowered a limit."""
    known = all_triton_series()
    if known and numbers(version)[:2] > numbers(known[-1].version):
        return known[-1]
    return next((found for found in known if found.version == series(version)), None)


def triton_windows_releases() -> tuple[TritonWindowsRelease, ...]:
    """Oldest first."""
    return rows("triton_windows", "release", TritonWindowsRelease)


def windows_fix(key: str) -> WindowsFix | None:
    return next((fix for fix in rows("triton", "windows_fix", WindowsFix) if fix.key == key), None)


@remembered
def fitting_series(torch_version: str, pin: str) -> tuple[str, ...]:
    """The Triton series that work with a torch whose wheel requires `pin`, its own first."""
    own = series(pin.lstrip("=~><"))
    also = [row["series"] for row in _rows_for("also_fits", torch_version)]
    return (own, *also) if own else ()


def breaks_with_newer_triton(torch_version: str) -> bool:
    return bool(_rows_for("breaks_with_newer", torch_version))


def _rows_for(section: str, torch_version: str) -> list[dict[str, str]]:
    found = table("triton").get(section, ())
    return [row for row in found if satisfies(torch_version, row["torch"])]
