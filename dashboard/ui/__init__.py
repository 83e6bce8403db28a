"""The Textual app. It draws snapshots and reports, and never blocks on I/O."""
