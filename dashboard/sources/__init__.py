"""Reading the files of other programs. Nothing here knows a harness, the index or the time."""
