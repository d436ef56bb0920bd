"""The scheduler, its tasks and their searches, and the evaluator with its workers."""
