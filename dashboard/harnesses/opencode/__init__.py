"""OpenCode, which is only watched. Its database is mirrored to files, and those are read as any other log."""
