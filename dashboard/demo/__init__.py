"""A temporary home in which scripted agents write real-format logs."""
