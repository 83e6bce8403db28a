"""A session as a person reads or shares it."""
