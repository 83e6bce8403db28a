"""Finds and masks secrets. The finders work on UTF-8 bytes, because the rule set gives its places in bytes."""
