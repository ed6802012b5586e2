import os

import pytest

# It needs its environment's libstdc++, and a wheel imported first would load the system's.
import torch  # noqa: F401

from mock_hub import hub  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run large models and slow suites")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--all"):
            item.add_marker(pytest.mark.skip(reason="slow or large; scripts/test --all runs it"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Compiled files go to a fresh folder. Downloads stay in the standard cache."""
    os.environ["INGOT_CACHE"] = str(tmp_path_factory.mktemp("compiled"))


@pytest.fixture(scope="session")
def served_models(tmp_path_factory):
    from served_models import Models  # Only now, because it imports PyTorch.

    return Models(tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="session")
def server(served_models):
    with served_models.serve() as started:
        yield started
    assert "council" not in started.log, "a request's text was logged"
