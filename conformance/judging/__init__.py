"""From what a backend returned to verdicts, diagnoses and messages."""
