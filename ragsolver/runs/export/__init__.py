"""`publish` and the import of exports."""
