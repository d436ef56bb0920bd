"""The tuning loop, with its searches, runners and checks."""
