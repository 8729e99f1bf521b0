"""Fingerprints of values, data, code and libraries, and a watch on what running code reads."""

from gridrun.keys.digests import Unfingerprintable
from gridrun.keys.findings import ReadChecker, restate_variables
from gridrun.keys.fingerprinter import Fingerprint, Fingerprinter, Manifest
from gridrun.keys.hooks import unwatched
from gridrun.keys.reads import Reads, note_reads

__all__ = [
    "Fingerprint",
    "Fingerprinter",
    "Manifest",
    "ReadChecker",
    "Reads",
    "Unfingerprintable",
    "note_reads",
    "restate_variables",
    "unwatched",
]
