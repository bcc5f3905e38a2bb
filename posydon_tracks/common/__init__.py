"""What both packages stand on: errors, files, POSYDON's physics and population files."""
