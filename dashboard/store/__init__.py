"""What the user has made, and no log holds. Unlike the index, it is migrated and never rebuilt."""
