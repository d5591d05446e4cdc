import pytest
from card import Card


@pytest.fixture(scope="session")
def card():
    return Card()
