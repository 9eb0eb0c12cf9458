"""A figure and its record as one signed file, which can be checked and replayed with no server."""

from mapledger.reporting.bundle.reading import Unpacked, read, verify
from mapledger.reporting.bundle.writing import write

__all__ = ["Unpacked", "read", "verify", "write"]
