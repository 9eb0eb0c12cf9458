import pytest

from tests.inputs.reading import Reader


@pytest.fixture(scope="session")
def read(embedded, embedded_api):
    return Reader(embedded_api, embedded.backend().blobs)
