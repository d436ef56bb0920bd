"""The parameters of the installed CLBlast's GEMM, as a routine that can be tuned."""
