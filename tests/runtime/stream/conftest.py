import pytest

from palm_runtime.locate.locator import Locator


@pytest.fixture
def searches(monkeypatch):
    """The index of each search pass that runs."""
    calls, search = [], Locator.search

    def spy(locator, frame, index, *others, **options):
        calls.append(index)
        return search(locator, frame, index, *others, **options)

    monkeypatch.setattr(Locator, "search", spy)
    return calls
