"""The commands, logs and tuning files of AMD's hipBLASLt, and the logs of rocBLAS."""
