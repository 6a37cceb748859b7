"""Findings to DICOM SR, key images, JSON and HTML."""
