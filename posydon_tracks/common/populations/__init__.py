"""Population files, and what each of their binaries stands for per solar mass."""
