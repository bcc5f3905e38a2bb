"""POSYDON's initial conditions as a map from the unit cube."""
