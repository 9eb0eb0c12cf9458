"""The Celery worker and the compute processes that it supervises."""
