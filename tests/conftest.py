import itertools

import pytest

pytest.register_assert_rewrite("harness", "launcher_contract")

import fake_node  # noqa: E402


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def node(tmp_path):
    """Builds a fake node from the fields of fake_node.Node, and returns its root."""
    numbers = itertools.count()
    return lambda **fields: fake_node.build(tmp_path / f"node{next(numbers)}", fake_node.Node(**fields))


@pytest.fixture(scope="session")
def preset(tmp_path_factory):
    """The root of a preset node. Tests share it, so they must not change it."""
    folder = tmp_path_factory.mktemp("presets")
    return lambda name: (
        folder / name if (folder / name).exists() else fake_node.build(folder / name, fake_node.presets()[name])
    )
