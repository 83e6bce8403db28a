"""What codexdash does to the outside, always because the user asked for it."""
