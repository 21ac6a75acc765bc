import re

from rich.cells import cell_len

from twoview.cli.output import table


def test_a_table_fits_80_columns_and_keeps_every_number_whole(rng):
    for count in range(1, 14):
        figures = {f"column {at}": list(rng.normal(size=3) * 1e4) for at in range(count)}
        text = table({"name": ["語" * 70, "a" * 20 + " 1234567890" * 5, "b"]} | figures)
        assert max(map(cell_len, text.splitlines())) <= 80
        assert all(f"{value:.3f}" in text for values in figures.values() for value in values)
        assert not re.search(r"\d…", text)


def test_help_lists_only_the_flags_that_a_command_uses(cli):
    assert "--label" not in cli("embed --help") and "The encoding of" in cli("embed --help")
    assert "--same" not in cli("predict --help") and "--resume" not in cli("compare --help")
