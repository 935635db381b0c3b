import pytest

from neat_gym import Config, InputError


def test_every_fault_is_listed_with_the_file_and_the_nearest_key(tmp_path):
    (tmp_path / "my.toml").write_text('populaton_size = 5\nadd_node_rate = 2\nstart = "big"\n')
    with pytest.raises(InputError) as caught:
        Config.load(tmp_path / "my.toml")
    for part in (
        "my.toml",
        "'populaton_size' (did you mean 'population_size'?)",
        "add_node_rate should be less than or equal to 1, got 2",
        "'minimal'",
    ):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"population_size": 1},
        {"population_size": 10**9},
        {"threshold": float("nan")},
        {"threshold_min": 5, "threshold_max": 4},
        {"activations": []},
        {"recurrent": "maybe"},
        {"episodes": True},
    ],
)
def test_a_value_out_of_range_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Config(**settings)


def test_a_saved_config_loads_back_equal(tmp_path):
    config = Config(
        population_size=None,
        recurrent=True,
        threshold=1e-7,
        activations=("sine", "abs"),
        start="random",
    )
    config.save(tmp_path / "c.toml")
    loaded = Config.load(tmp_path / "c.toml")
    assert loaded == config and loaded.given() == config.given()


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    (tmp_path / "c.toml").write_bytes(
        b"\xef\xbb\xbf# mine\r\n\r\n  population_size\t=  30  \r\nrecurrent=true"
    )
    assert Config.load(tmp_path / "c.toml") == Config(population_size=30, recurrent=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"[NEAT]\r\nfitness_criterion = max\r\npop_size = 150\r\n",
            "neat-python config.*needs none",
        ),
        (b"\x80\x04K\x01.", "pickle"),
        (b"population_size 5", "line 1"),
        (b"a = " + b"[" * 100_000, "nested too deeply|nested"),
        (b"#" * 2**21, "limit of 1 MiB"),
        (b"self = 1", "unknown setting 'self'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_get_told_what_to_do(content, message, tmp_path):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Config.load(tmp_path / "config")


def test_none_switches_a_setting_off_but_leaves_a_size_to_the_preset():
    merged = Config(target_species=8, population_size=30) | Config(
        target_species=None, population_size=None
    )
    assert (merged.target_species, merged.population_size) == (None, 30)
    with pytest.raises(InputError, match="threshold_min"):
        Config(threshold_min=5) | Config(threshold_max=2)
