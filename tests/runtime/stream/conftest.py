import pytest


@pytest.fixture
def searches(finder, monkeypatch):
    """The index of each search pass that runs."""
    calls, search = [], finder.locator.search

    def spy(frame, index, *others, **options):
        calls.append(index)
        return search(frame, index, *others, **options)

    monkeypatch.setattr(finder.locator, "search", spy)
    return calls
