"""The option --family."""

from o3plot.cli import main

from ..support.regression import make_trial


def test_the_command_takes_a_family(tmp_path, capsys):
    make_trial().to_csv(tmp_path / "trial.csv", index=False)
    command = [str(tmp_path / "trial.csv"), "--detector", "mahalanobis", "--family", "poisson"]
    assert main([*command, "--refit", "visits ~ dose", "--exclude", "4"]) == 0
    assert "rate ratio" in capsys.readouterr().out
    assert main(command) == 2
    assert "--family needs --refit" in capsys.readouterr().err
