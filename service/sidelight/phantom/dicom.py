"""Writes volumes as classic CT images under a plainly synthetic identity."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_data_element, write_file_meta_info
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian

from sidelight import __version__
from sidelight.imaging.volume import Position, Volume
from sidelight.phantom.study import PhantomStudy

PREAMBLE = bytes(128) + b"DICM"
TABLE_POSITIONS = {
    Position.SUPINE: "S",
    Position.PRONE: "P",
    Position.LEFT_DECUBITUS: "DL",
    Position.RIGHT_DECUBITUS: "DR",
}
# Attributes that a CT image must have even where nothing is known.
EMPTY_KEYWORDS = (
    "PatientBirthDate",
    "PatientSex",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
)


@dataclass(frozen=True)
class Identity:
    patient_name: str
    patient_id: str
    accession_number: str
    study_uid: str

    @classmethod
    def of(cls, seed: int, *scans: Volume) -> "Identity":
        """The study UID follows from the voxels, so that different phantoms never share one."""
        uid = _uid(str(seed), *(scan.fingerprint for scan in scans))
        return cls(f"PHANTOM^SEED{seed}", f"PHANTOM-{seed}", f"SIM{uid[-10:]}", uid)


@dataclass(frozen=True)
class Layout:
    """How the voxels are stored. No choice changes the anatomy or the HU."""

    turned: bool | None = None  # Rows and columns reversed. Scanners do it for a prone patient.
    feet_first: bool = False
    head_to_feet: bool = True  # The order of the instance numbers.
    intercept: int = -1024
    slope: float = 1.0  # One over a whole number.


def write_study(
    study: PhantomStudy,
    folder: Path,
    *,
    identity: Identity | None = None,
    layout: Layout | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write each position into a folder of its name."""
    identity = identity or Identity.of(study.seed, *(view.volume for view in study.views))
    paths = []
    for number, view in enumerate(study.views, start=1):
        paths += write_series(
            view.volume,
            folder / view.volume.position,
            identity,
            series_number=number,
            layout=layout,
            attributes=attributes,
        )
    return paths


def write_series(
    volume: Volume,
    folder: Path,
    identity: Identity | None = None,
    *,
    series_number: int = 1,
    description: str | None = None,
    layout: Layout | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write the scanned slices, in order of instance number. `attributes` override by keyword."""
    layout = layout or Layout()
    turned = volume.position is Position.PRONE if layout.turned is None else layout.turned
    image = _series_header(volume, identity or Identity.of(0, volume), series_number, layout)
    image.ImageOrientationPatient = [-1, 0, 0, 0, -1, 0] if turned else [1, 0, 0, 0, 1, 0]
    if description is not None:
        image.StudyDescription = image.SeriesDescription = description
    for keyword, value in (attributes or {}).items():
        setattr(image, keyword, value)
    # Encoding the header anew for every slice would take most of the time.
    shared = {element.tag: _encoded(element, image.SpecificCharacterSet) for element in image}

    first_yx = np.array(volume.hu.shape[1:]) - 1 if turned else (0, 0)
    slices = np.flatnonzero(volume.scanned)[:: -1 if layout.head_to_feet else 1]
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, z in enumerate(slices, start=1):
        own = Dataset()
        own.SOPInstanceUID = _uid(image.SeriesInstanceUID, str(z))
        own.InstanceNumber = number
        own.ImagePositionPatient = [f"{mm:.4f}" for mm in volume.to_lps_mm((z, *first_yx))]
        hu = volume.hu[z, ::-1, ::-1] if turned else volume.hu[z]
        stored = (hu - layout.intercept) * round(1 / layout.slope)
        own.add_new("PixelData", "OW", stored.astype("<i2").tobytes())
        elements = shared | {
            element.tag: _encoded(element, image.SpecificCharacterSet) for element in own
        }
        paths.append(folder / f"{series_number}-{number:04}.dcm")
        body = (elements[tag] for tag in sorted(elements))
        paths[-1].write_bytes(b"".join([PREAMBLE, _file_meta(own.SOPInstanceUID), *body]))
    return paths


def _series_header(volume: Volume, identity: Identity, number: int, layout: Layout) -> Dataset:
    image = Dataset()
    for keyword in EMPTY_KEYWORDS:
        setattr(image, keyword, "")
    image.SpecificCharacterSet = "ISO_IR 192"
    image.SOPClassUID = CTImageStorage
    image.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
    image.Modality = "CT"
    image.Manufacturer = "Sidelight"
    image.ManufacturerModelName = "Phantom simulator"
    image.SoftwareVersions = __version__
    image.PatientName = identity.patient_name
    image.PatientID = identity.patient_id
    image.QualityControlSubject = "YES"
    image.AccessionNumber = identity.accession_number
    image.StudyInstanceUID = identity.study_uid
    image.StudyID = "PHANTOM"
    image.StudyDate = "20000101"
    image.StudyTime = "120000"
    image.StudyDescription = "SIMULATED CT COLONOGRAPHY"
    image.BodyPartExamined = "ABDOMEN"
    image.SeriesInstanceUID = _uid(identity.study_uid, str(number), volume.fingerprint)
    image.FrameOfReferenceUID = _uid(image.SeriesInstanceUID, "frame")
    image.SeriesNumber = image.AcquisitionNumber = number
    image.SeriesDescription = f"SIMULATED {volume.position.label.upper()}"
    table = TABLE_POSITIONS.get(volume.position)
    image.PatientPosition = f"{'FF' if layout.feet_first else 'HF'}{table}" if table else ""
    image.KVP = 120
    image.SliceThickness = f"{volume.slice_thickness_mm:.6g}"
    image.PixelSpacing = [f"{mm:.8g}" for mm in volume.spacing_zyx_mm[1:]]
    image.Rows, image.Columns = volume.hu.shape[1:]
    image.SamplesPerPixel = 1
    image.PhotometricInterpretation = "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit = 16, 16, 15
    image.PixelRepresentation = int(layout.intercept > -1024)
    image.RescaleIntercept, image.RescaleSlope = layout.intercept, f"{layout.slope:.10g}"
    image.WindowCenter, image.WindowWidth = -200, 1500
    return image


def _uid(*sources: str) -> UID:
    name = "/".join(["sidelight phantom", *sources])
    return UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, name).int}")


def _buffer() -> DicomBytesIO:
    buffer = DicomBytesIO()
    buffer.is_little_endian, buffer.is_implicit_VR = True, False
    return buffer


def _encoded(element: DataElement, character_set: str) -> bytes:
    buffer = _buffer()
    write_data_element(buffer, element, character_set)
    return buffer.getvalue()


def _file_meta(instance_uid: UID) -> bytes:
    meta, buffer = FileMetaDataset(), _buffer()
    meta.MediaStorageSOPClassUID = CTImageStorage
    meta.MediaStorageSOPInstanceUID = instance_uid
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    write_file_meta_info(buffer, meta)
    return buffer.getvalue()
