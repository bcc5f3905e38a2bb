"""The history table as functions of time: chunks -> intervals -> time series."""
