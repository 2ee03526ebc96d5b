import pytest

from shotrank import Collection, ShotrankError
from shotrank.settings import Settings


def test_arguments_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "shotrank.toml").write_text("lease_s = 1\nstall_s = 1\npart_s = 1")
    monkeypatch.setenv("SHOTRANK_HOME", str(tmp_path))
    monkeypatch.setenv("SHOTRANK_STALL_S", "2")
    monkeypatch.setenv("SHOTRANK_PART_S", "2")

    settings = Settings.load(part_s=3)

    assert (settings.lease_s, settings.stall_s, settings.part_s) == (1, 2, 3)


def test_a_misspelt_setting_is_named_without_its_value(tmp_path):
    (tmp_path / "shotrank.toml").write_text('databse_url = "postgresql://me:hunter2@host/db"')

    with pytest.raises(ShotrankError, match="databse_url") as raised:
        Settings.load(home=tmp_path)

    assert "hunter2" not in str(raised.value)


def test_an_unsupported_database_is_refused(tmp_path):
    with pytest.raises(ShotrankError, match="must be sqlite"):
        Collection(tmp_path, database_url="mysql://host/db")
