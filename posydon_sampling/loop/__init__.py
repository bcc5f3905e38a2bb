"""The one ask/tell loop, and its simplest caller."""
