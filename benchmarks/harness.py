"""What every benchmark shares: a row of the table, a stopwatch and the real data."""

import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
PAIR = SHARED / "data/ct/walter-reed-pair"


@dataclass(frozen=True)
class Row:
    """One measurement. With a peer it reads as a ratio; `unit` is one where less is better."""

    work: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    target: str = ""


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]


def uncompressed_pair(folder: Path) -> list[Path]:
    """Copies of the Walter Reed pair, in a folder for each position."""

    def decompress(path: Path) -> Path:
        copy = folder / path.relative_to(PAIR)
        copy.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["dcmdjpls", path, copy], check=True)
        return copy

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(decompress, sorted(PAIR.rglob("*.dcm"))))
