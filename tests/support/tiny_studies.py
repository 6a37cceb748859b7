"""Studies of a few tiny CT images, for tests of how studies travel."""

from io import BytesIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset


def tiny_image(study_uid, series, number, size=16, **attributes):
    """Series 1 is supine and series 2 is prone."""
    image = Dataset()
    image.SpecificCharacterSet = "ISO_IR 192"
    image.SOPClassUID, image.Modality = uid.CTImageStorage, "CT"
    image.StudyInstanceUID, image.SeriesInstanceUID = study_uid, f"{study_uid}.{series}"
    image.SOPInstanceUID = f"{study_uid}.{series}.{number + 1}"
    image.PatientID, image.PatientName, image.StudyDate = "TINY-1", "PHANTOM^TINY", "20260102"
    image.PatientPosition = "HFS" if series == 1 else "HFP"
    image.ImagePositionPatient, image.ImageOrientationPatient = [0, 0, number], [1, 0, 0, 0, 1, 0]
    image.PixelSpacing, image.RescaleSlope, image.RescaleIntercept = [1, 1], 1, -1024
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    pixels = np.full((size, size), number, np.uint16)
    image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
    image.update(attributes)
    return image


def tiny_study(study_uid="2.25.1", count=3, series=(1, 2), **attributes):
    return [tiny_image(study_uid, s, n, **attributes) for s in series for n in range(count)]


def encoded(image):
    file = BytesIO()
    image.save_as(file, enforce_file_format=True)
    return file.getvalue()


def written(images, folder):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{image.SOPInstanceUID}.dcm" for image in images]
    for image, path in zip(images, paths, strict=True):
        path.write_bytes(encoded(image))
    return paths
