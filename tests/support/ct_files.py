"""Tiny CT series with any geometry and encoding, written by pydicom."""

from copy import deepcopy

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid

STUDY_UID = "2.25.1"
AXIAL = (1, 0, 0, 0, 1, 0)
TURNED = (-1, 0, 0, 0, -1, 0)
CORONAL = (1, 0, 0, 0, 0, -1)
ROWS, COLUMNS, PIXEL_YX_MM = 10, 14, (2.0, 1.0)
ORIGIN_LPS_MM = (-6.0, -9.0, 0.0)


def ramp_hu(lps_mm):
    """Tissue whose HU tell where it is. It is linear, so interpolation keeps it."""
    return np.asarray(lps_mm) @ (3.0, 7.0, 10.0)


def ct_series(z_mm=range(12), *, number=1, orientation=AXIAL, stored=None, **attributes):
    """Images of `ramp_hu`, with the same middle in any orientation. None removes an attribute."""
    across, down = np.reshape(orientation, (2, 3)).astype(float)
    transposed = abs(across[1]) > 0.9
    shape = (COLUMNS, ROWS) if transposed else (ROWS, COLUMNS)
    pixel_yx_mm = PIXEL_YX_MM[::-1] if transposed else PIXEL_YX_MM
    rows, columns = (np.arange(size) - (size - 1) / 2 for size in shape)
    plane = rows[:, None, None] * pixel_yx_mm[0] * down + columns[:, None] * pixel_yx_mm[1] * across
    images = []
    for index, z in enumerate(z_mm):
        lps_mm = plane + np.array([0.5, 0, z])
        values = {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": f"2.25.1{number:03}{index:04}",
            "StudyInstanceUID": STUDY_UID,
            "SeriesInstanceUID": f"2.25.2{number:03}",
            "FrameOfReferenceUID": "2.25.3",
            "PatientName": "PHANTOM^RAMP",
            "PatientID": "RAMP",
            "StudyDate": "20000101",
            "StudyTime": "120000",
            "Modality": "CT",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "SeriesNumber": number,
            "InstanceNumber": index + 1,
            "PatientPosition": "HFS",
            "ImagePositionPatient": [f"{mm:.5f}" for mm in lps_mm[0, 0]],
            "ImageOrientationPatient": [f"{cosine:.7f}" for cosine in orientation],
            "PixelSpacing": list(pixel_yx_mm),
            "SliceThickness": 1,
            "Rows": shape[0],
            "Columns": shape[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": 1,
            "RescaleSlope": 1,
            "RescaleIntercept": 0,
        } | attributes
        image = Dataset()
        image.update({keyword: value for keyword, value in values.items() if value is not None})
        slope, intercept = values["RescaleSlope"] or 1, values["RescaleIntercept"] or 0
        pixels = np.rint((ramp_hu(lps_mm) - intercept) / slope) if stored is None else stored
        image.add_new("PixelData", "OW", np.asarray(pixels, int).astype("<u2").tobytes())
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        images.append(image)
    return images


def two_positions(**attributes):
    prone = {"PatientPosition": "HFP", "FrameOfReferenceUID": "2.25.4"} | attributes
    return ct_series(**attributes) + ct_series(number=2, orientation=TURNED, **prone)


def enhanced(images):
    """The same frames as one Enhanced CT instance."""

    def macros(image, **groups):
        item = Dataset()
        for sequence, keywords in groups.items():
            macro = Dataset()
            macro.update({keyword: image[keyword].value for keyword in keywords})
            setattr(item, sequence, [macro])
        return item

    shared = {
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
    }
    own = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    whole = deepcopy(images[0])
    whole.SOPClassUID = uid.EnhancedCTImageStorage
    whole.NumberOfFrames = len(images)
    whole.SharedFunctionalGroupsSequence = [macros(whole, **shared)]
    whole.PerFrameFunctionalGroupsSequence = [macros(image, **own) for image in images]
    whole.PixelData = b"".join(image.PixelData for image in images)
    for keywords in (shared | own).values():
        for keyword in keywords:
            delattr(whole, keyword)
    return [whole]


def save(images, folder, syntax=uid.ExplicitVRLittleEndian):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:04}.dcm" for index in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        if syntax != uid.ExplicitVRLittleEndian:
            image = deepcopy(image)
        if syntax.is_compressed:
            image.compress(syntax, generate_instance_uid=False)
        elif not syntax.is_little_endian:
            image.PixelData = np.frombuffer(image.PixelData, "u2").byteswap().tobytes()
        image.file_meta.TransferSyntaxUID = syntax
        dcmwrite(path, image, enforce_file_format=True)
    return paths
