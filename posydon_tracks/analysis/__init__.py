"""From the history table of a population to durations, snapshots and X-rays."""
