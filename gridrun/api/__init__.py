"""What users call. Each name proposes tasks to the one engine, and shapes its results."""
