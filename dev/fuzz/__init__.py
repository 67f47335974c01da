"""Coverage-guided fuzzing of the code that reads untrusted input."""
