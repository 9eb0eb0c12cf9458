"""The steps that a worker runs, and the use cases that span layers."""
