"""The DICOM listener and the senders."""
