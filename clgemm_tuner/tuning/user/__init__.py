"""`tune_kernel`, which tunes a kernel that the user has written."""
