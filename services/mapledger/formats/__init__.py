"""One reader a file type. Files are parsed in a child process whose time and memory are capped."""

from mapledger.formats.supervisor import ingest, read_map, warm_up

__all__ = ["ingest", "read_map", "warm_up"]
