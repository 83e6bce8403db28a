"""Finds and masks secrets. The finders work on UTF-8 bytes, which is quicker than on text."""
