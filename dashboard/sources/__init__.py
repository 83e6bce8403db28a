"""Other programs' files, turned into events. No index and no clock; every format quirk stays here."""
