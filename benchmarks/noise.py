"""Print the LOPO and nested AUROCs of tables with nothing to find: python -m benchmarks.noise"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.training import PATIENTS, POOL, ROWS
from sidelight_training.protocol.folds import sharing_cores
from tests.support.candidate_tables import dataset
from tests.support.noise import lopo_and_nested, patients_in_disguise, pure_noise

SEEDS = 20

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sharing_cores():
        for make in (pure_noise, patients_in_disguise):
            tables = (make(PATIENTS, ROWS, POOL, seed) for seed in range(SEEDS))
            lopo, nested = np.transpose(
                [lopo_and_nested(dataset(t, Path(scratch))) for t in tables]
            )
            print(
                f"{make.__name__}: LOPO {lopo.mean():.3f}, nested {nested.mean():.3f} "
                f"({nested.min():.3f} to {nested.max():.3f})"
            )
