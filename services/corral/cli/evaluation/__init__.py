"""`corral eval`: suites of tasks, their checks, and the results."""
