"""findings.json: everything that the reports and the pages say about one study."""

from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from sidelight import __version__
from sidelight.colon.findings import Distension, Segment, Stretch
from sidelight.imaging.volume import Point, Position
from sidelight.notes import RESEARCH_NOTICE, Note

FINDINGS_FILE = "findings.json"
SCORE_NOTICE = "The model score ranks marks. It is not a probability of disease."
SCOPE_NOTICE = "Organs outside the colon were not examined."

ReportKind = Literal["colon_cad", "measurements", "key_image"]


class Status(StrEnum):
    """`declined` is no colonography, and gets no reports. `failed` gets a failure report."""

    ANALYZED = "analyzed"
    PARTIAL = "partial"
    DECLINED = "declined"
    FAILED = "failed"

    @property
    def examined(self) -> bool:
        return self in (Status.ANALYZED, Status.PARTIAL)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Identity(Record):
    """For display only: the DICOM reports copy the images' own bytes."""

    patient_name: str = ""
    patient_id: str = ""
    issuer_of_patient_id: str = ""
    birth_date: str = ""
    sex: str = ""
    study_date: str = ""
    accession_number: str = ""
    study_description: str = ""


class ModelSummary(Record):
    name: str
    version: str
    threshold: float | None = None
    evidence: str = ""


class Grid(Record):
    """Where an array lies in the patient, with the axes of `Volume`."""

    shape_zyx: tuple[int, int, int]
    origin_lps_mm: Point
    spacing_zyx_mm: Point


class SilhouetteGrid(Record):
    origin_xz_mm: tuple[float, float]
    spacing_xz_mm: tuple[float, float]


class SeriesResult(Record):
    """One scan that was chosen. Series that were left out appear only in the study's notes."""

    series_uid: str
    position: Position
    status: Status
    notes: tuple[Note, ...] = ()
    stack_id: str = ""
    fingerprint: str = ""
    frame_of_reference_uid: str = ""
    series_number: int | None = None
    description: str = ""
    images: int = 0
    slice_thickness_mm: float | None = None
    grid: Grid | None = None
    gaps_z_mm: tuple[tuple[float, float], ...] = ()
    distension: Distension | None = None
    unexamined: tuple[Stretch, ...] = ()
    centreline_lps_mm: tuple[Point, ...] = ()
    silhouette: SilhouetteGrid | None = None
    arrays_file: str | None = None

    @property
    def label(self) -> str:
        return self.position.label


class FeatureContribution(Record):
    """`value` is None where the feature could not be measured. The ranges are the model card's."""

    feature: str
    value: float | None
    log_odds: float
    label: str = ""
    unit: str = ""
    positive_range: tuple[float, float] | None = None
    negative_range: tuple[float, float] | None = None


class SourceImage(Record):
    """The image nearest to a mark. `pixel_xy` is (0, 0) at the first pixel's outer corner."""

    sop_class_uid: str
    sop_instance_uid: str
    frame_number: int | None = None
    instance_number: int | None = None
    pixel_xy: tuple[float, float]
    box_xyxy: tuple[float, float, float, float]

    @property
    def number(self) -> int | None:
        """What a viewer calls this image."""
        return self.frame_number or self.instance_number


class Mark(Record):
    """One lesion in one position. Its two views share `lesion` and `tracking_uid`."""

    series_uid: str
    lesion: int
    center_lps_mm: Point
    diameter_mm: float
    probability: float
    log_odds: float
    baseline_log_odds: float
    contributions: tuple[FeatureContribution, ...]
    number: int
    series_index: int
    tracking_uid: str
    diameter_ends_lps_mm: tuple[Point, Point]
    toward_lumen_lps: Point
    under_fluid: bool = False
    distance_from_anus_mm: float | None = None
    segment: Segment | None = None
    image: SourceImage
    cube: Grid


class ReportFile(Record):
    kind: ReportKind
    file: str
    sop_class_uid: str
    series_uid: str
    sop_instance_uid: str


class StudyResult(Record):
    """`notes` holds every note, those of the series too. `findings` holds only shown marks."""

    format_version: Literal[1] = 1
    study_uid: str
    status: Status
    notes: tuple[Note, ...] = ()
    model: ModelSummary
    series: tuple[SeriesResult, ...] = ()
    findings: tuple[Mark, ...] = ()
    size_category: str | None = None
    notices: tuple[str, ...] = (RESEARCH_NOTICE, SCORE_NOTICE, SCOPE_NOTICE)
    identity: Identity = Identity()
    created: str = ""
    software_version: str = __version__
    reports: tuple[ReportFile, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / FINDINGS_FILE).read_bytes())

    @property
    def lesion_count(self) -> int:
        return len({mark.lesion for mark in self.findings})

    @property
    def headline(self) -> str:
        """The outcome in one line, in which "not examined" never reads as "nothing found"."""
        count = self.lesion_count
        marked = f"{count} possible polyp{'' if count == 1 else 's'} marked"
        match self.status:
            case Status.ANALYZED:
                return f"Examined: {marked if count else 'no polyp marked'}."
            case Status.PARTIAL if count:
                return f"Partly examined: {marked}."
            case Status.PARTIAL:
                return "Partly examined: no polyp marked in the part that was examined."
            case Status.DECLINED:
                return "Not examined: this is not a CT colonography that Sidelight can read."
            case Status.FAILED:
                return "Not examined: the analysis failed. This is not a negative result."

    @property
    def size_category_sentence(self) -> str | None:
        if self.size_category is None:
            return None
        return f"If a reader confirms the marks, their sizes mean C-RADS {self.size_category}."

    @property
    def caveats(self) -> tuple[str, ...]:
        """What must stand beside every result."""
        return tuple(filter(None, (*self.notices, self.model.evidence)))
