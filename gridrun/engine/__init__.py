"""Tasks, plans, scheduling and random draws. Knows nothing of scikit-learn."""
