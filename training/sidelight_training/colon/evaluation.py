"""Judges whole readings, marks and all, on polyps that were drawn after the model was frozen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.catalogue import FEATURES
from sidelight.colon.findings import Finding
from sidelight.colon.pairing import pair_lesions
from sidelight.colon.reading import read_view
from sidelight.imaging.volume import Volume
from sidelight.inference.card import Card, describe_feature
from sidelight.inference.model import Model
from sidelight_training.classifiers.export import to_onnx
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.colon.building import digest
from sidelight_training.colon.labelling import KnownScan, Region, Row, match
from sidelight_training.colon.real_colons import IMPLANTS_A_ROUND, RealScan
from sidelight_training.colon.synthetic import implanted_scan, simulated_scans
from sidelight_training.colon.variations import with_noise, with_thick_slices
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import GROUPED_FOLDS
from sidelight_training.protocol.held_out import fit_rows, held_out_scores
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.thresholds import choose_threshold
from sidelight_training.protocol.wrapper import selected_names

AS_SCANNED = "As scanned"
CONDITIONS: dict[str, Callable[[Volume], Volume]] = {
    AS_SCANNED: lambda volume: volume,
    "Noise of 25 HU added": lambda volume: with_noise(volume, 25, np.random.default_rng(0)),
    "Noise of 50 HU added": lambda volume: with_noise(volume, 50, np.random.default_rng(0)),
    "Slices of 3 mm": lambda volume: with_thick_slices(volume, 3),
    "Slices of 5 mm": lambda volume: with_thick_slices(volume, 5),
}


@dataclass
class Tally:
    """A row for each view of a known polyp, and one for each scan's other marks."""

    implanted: bool
    polyps: list[Row] = field(default_factory=list)
    scans: list[Row] = field(default_factory=list)

    def add(self, scan: KnownScan, marks: Sequence[Finding], **about: str) -> None:
        """Marks in `scan.left_out` count neither way."""
        owners = _holders(marks, [lesion.region for lesion in scan.lesions])
        others = (owners < 0) & (_holders(marks, scan.left_out) < 0)
        self.scans.append(
            about
            | {"patient": scan.patient, "scan": scan.name, "touched": bool(scan.lesions)}
            | {"marks": list(compress(marks, others))}
        )
        for number, lesion in enumerate(scan.lesions):
            own = list(compress(marks, owners == number))
            best = max(own, key=lambda mark: mark.explanation.probability, default=None)
            if lesion.counts:
                self.polyps.append(
                    about
                    | {"patient": scan.patient, "lesion": lesion.name, **lesion.details}
                    | {"diameter_mm": lesion.diameter_mm, "marks": len(own)}
                    | {"error_mm": best.diameter_mm - lesion.diameter_mm if best else np.nan}
                    | {"marked_as": best.lesion if best else 0}
                )


def fresh_seeds(model: Model, table_sha256: str) -> Iterator[int]:
    """Seeds that nobody knew until the graph, and the code that measured the table, were final."""
    first = int(digest(model.card.checksums["model.onnx"], table_sha256)[:8], 16) + 1_000_000
    return iter(range(first, 2 * first))


def model_without(patient: str, training: Dataset, recipe: Recipe) -> Model:
    """The recipe's selection, threshold and fit, with nothing of this patient."""
    rest = training.of_patients(training.patient_ids != patient)
    rest = rest.with_features(selected_names(rest, recipe))
    fold = patient_folds(rest.patients, rest.labels, GROUPED_FOLDS, recipe.seed)
    scores = held_out_scores(recipe.design, rest, fold)
    card = Card(
        name="colon",
        version=f"without-{patient}",
        features=rest.features,
        feature_details={name: describe_feature(FEATURES[name], []) for name in rest.features},
        reference_row=np.median(rest.values, axis=0).tolist(),
        threshold=choose_threshold(rest, scores, recipe.operating_point),
    )
    return Model(card, to_onnx(fit_rows(recipe.design, rest, slice(None)), rest.values))


def read_real_scan(
    tally: Tally, folder: Path, scan: RealScan, model: Model, seeds: Sequence[int]
) -> None:
    """The untouched scan and a round of implants for each seed, under every condition."""
    host, real = scan.host(folder), scan.real_polyps_lps_mm(folder)
    for seed, count in [(0, 0), *((seed, IMPLANTS_A_ROUND) for seed in seeds)]:
        known = implanted_scan(scan.patient, scan.position, host, seed, count, real)
        for condition, changed in CONDITIONS.items():
            tally.add(known, read_view(changed(known.volume), model).findings, condition=condition)


def read_simulated_patient(tally: Tally, seed: int, model: Model) -> list[bool]:
    """For each pair that was made with a mark on a polyp, whether both marks are on that polyp."""
    scans = list(simulated_scans(seed))
    views = pair_lesions([read_view(scan.volume, model) for scan in scans])
    owners: dict[int, list[str]] = {}
    for scan, view in zip(scans, views, strict=True):
        tally.add(scan, view.findings, condition=AS_SCANNED)
        matched = _holders(view.findings, [lesion.region for lesion in scan.lesions])
        for mark, owner in zip(view.findings, matched, strict=True):
            owners.setdefault(mark.lesion, []).append(
                scan.lesions[owner].name if owner >= 0 else ""
            )
    return [len(set(names)) == 1 for names in owners.values() if len(names) > 1 and any(names)]


def _holders(marks: Sequence[Finding], regions: Sequence[Region]) -> NDArray[np.intp]:
    """For each mark, the region that holds it, or -1."""
    return match(np.reshape([mark.center_lps_mm for mark in marks], (-1, 3)), regions)[0]
