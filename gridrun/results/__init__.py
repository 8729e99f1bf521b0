"""What people see of a run: tables, statistics, plots, the report and progress."""
