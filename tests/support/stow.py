"""Bodies for STOW-RS."""

from io import BytesIO

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian

CONTENT_TYPE = 'multipart/related; type="application/dicom"; boundary=EDGE'
OPENING = b"--EDGE\r\nContent-Type: application/dicom\r\n\r\n"


def instance(number=1, study_uid="2.25.1", sop_class=CTImageStorage, pixel_bytes=64):
    """A Part 10 file with just enough to be received."""
    image = Dataset()
    image.SOPClassUID, image.SOPInstanceUID = sop_class, f"{study_uid}.1.{number}"
    image.StudyInstanceUID, image.SeriesInstanceUID = study_uid, f"{study_uid}.1"
    image.PatientName, image.PatientID = "PHANTOM^STOW", "SIM-STOW"
    image.add_new("PixelData", "OW", bytes(pixel_bytes))
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    content = BytesIO()
    image.save_as(content, enforce_file_format=True)
    return content.getvalue()


def multipart(*parts):
    return b"".join(OPENING + part + b"\r\n" for part in parts) + b"--EDGE--\r\n"
