"""One installation for all these tests, which has been moved since it was made."""

import pytest
from programs import BUILD, CMAKE, output_of


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of(CMAKE, "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="session")
def library(prefix):
    (path,) = prefix.rglob("libhrxdb.so")
    return path


@pytest.fixture(scope="session")
def modules(library):
    return sorted(library.parent.glob("hrxdb/*.so"))
