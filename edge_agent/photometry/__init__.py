"""Frame -> spectrum: scans, exposure, and the dark and white references."""
