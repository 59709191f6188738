import shutil

import pytest

from browser import chromium
from harness import Trace

pytest.register_assert_rewrite("saved")
from saved import DATA, unpack  # noqa: E402


@pytest.fixture(scope="session")
def traces(tmp_path_factory):
    """The saved traces by name. tests/data/README.md says what each holds."""
    directory = tmp_path_factory.mktemp("traces")
    return {archive.stem: Trace(unpack(archive, directory / archive.stem))
            for archive in [*DATA.glob("format-1/*.zip"), DATA / "runtime.zip"]}


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """The directories of the pipeline's saved input, by transport."""
    directory = tmp_path_factory.mktemp("captures")
    for archive in DATA.glob("captures/*.tar.xz"):
        shutil.unpack_archive(archive, directory)
    return {capture.name: capture for capture in directory.iterdir()}


@pytest.fixture
def lab(traces):
    return traces["lab"]


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def browser():
    with chromium() as session:
        size = {"width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": False}
        session.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        yield session
