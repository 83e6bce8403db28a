"""One package for each coding agent. The rest of the program reaches them only through the registry."""
