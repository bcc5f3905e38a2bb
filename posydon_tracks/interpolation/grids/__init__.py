"""POSYDON's grid files, and the form and coordinates in which the methods see them."""
