"""POSYDON's constants, columns, states and prescriptions, on arrays and without POSYDON."""
