"""Pictures as one series of secondary captures, for viewers that draw no SR."""

from collections.abc import Iterable, Iterator

from PIL import Image
from pydicom.uid import SecondaryCaptureImageStorage

from sidelight.reports.content import image_reference
from sidelight.reports.document import Source, new_series, new_uid
from sidelight.reports.encoding import Item
from sidelight.reports.result import SourceImage, StudyResult

SERIES_NUMBER = 9003


def key_images(
    result: StudyResult, source: Source, pictures: Iterable[tuple[Image.Image, SourceImage | None]]
) -> Iterator[Item]:
    series = new_series(result, source, "key images", SERIES_NUMBER)
    for number, (picture, image) in enumerate(pictures, start=1):
        yield {
            **series,
            "SOPClassUID": SecondaryCaptureImageStorage,
            "SOPInstanceUID": new_uid(),
            "InstanceNumber": number,
            "Modality": "OT",
            "BodyPartExamined": "COLON",
            "ConversionType": "WSD",
            "ImageType": ["DERIVED", "SECONDARY"],
            "PatientOrientation": "",
            "SourceImageSequence": image_reference(image) if image else None,
            "ImageComments": " ".join([result.headline, *result.caveats]),
            "BurnedInAnnotation": "NO",  # It asks about words that identify the patient.
            "SamplesPerPixel": 3,
            "PhotometricInterpretation": "RGB",
            "PlanarConfiguration": 0,
            "Rows": picture.height,
            "Columns": picture.width,
            "BitsAllocated": 8,
            "BitsStored": 8,
            "HighBit": 7,
            "PixelRepresentation": 0,
            "PixelData": picture.tobytes(),
        }
