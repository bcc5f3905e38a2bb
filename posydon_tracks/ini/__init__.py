"""POSYDON's ini file: reading it, checking it, and the edit that enables tracks."""

from posydon_tracks.ini.file import IniFile

__all__ = ["IniFile"]
