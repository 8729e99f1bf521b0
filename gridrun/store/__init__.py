"""Results and run descriptions on disk. Nothing here imports scikit-learn or unpickles."""
