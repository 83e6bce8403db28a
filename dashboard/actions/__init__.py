"""What acts on the outside. Programs get their arguments as a list, never through a shell."""
