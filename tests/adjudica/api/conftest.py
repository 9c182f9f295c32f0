import pytest

from tests.model_server import ModelServer


@pytest.fixture(scope="package")
def stub():
    with ModelServer(lambda request: "") as server:
        yield server
