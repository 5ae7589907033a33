"""One case on one executor: its calls, its verdicts, and their confirmation."""
