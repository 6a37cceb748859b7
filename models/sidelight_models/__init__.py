"""The frozen bundles that ship with Sidelight, one a folder."""
