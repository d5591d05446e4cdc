import pytest
from text_library import Library


@pytest.fixture(scope="session")
def library(build):
    return Library(build)
