"""DICOM files to checked volumes in HU and patient coordinates."""
