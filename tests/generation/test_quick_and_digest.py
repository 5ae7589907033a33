"""`--quick`, and what the terminal makes of many failures."""

from harness import ORDINARY, REFERENCE, cli, planted, records, write_cases


def test_quick_takes_at_most_150_and_keeps_the_rare_case(tmp_path):
    many = {"name": "many", "input": [4], "kernel": 2, "matrix": {"seed": list(range(200))}}
    rare = {"name": "rare", "input": [4], "kernel": 2, "op": "conv_transpose"}
    write_cases(tmp_path / "a.conv.yaml", many, rare)
    assert (
        cli("run", "a.conv.yaml", "--quick", "--backend", REFERENCE, cwd=tmp_path).returncode == 0
    )
    names = [result["name"] for result in records(tmp_path / "reports/latest")]
    assert (len(names), names[-1]) == (150, "rare")


def test_one_fault_prints_one_report_unless_all_are_asked_for(tmp_path):
    case = {"name": "a", **ORDINARY, "matrix": {"batch": list(range(7, 0, -1))}}
    write_cases(tmp_path / "a.conv.yaml", case)
    command = "run", "a.conv.yaml", "--backend", planted("KernelInOihw")
    output = cli(*command, cwd=tmp_path).output
    assert (output.count("repeat:"), "a[batch=1]  on" in output) == (1, True)
    assert "7 failures in 1 group" in output
    assert "7 failed" in output
    assert cli(*command, "-v", cwd=tmp_path).output.count("repeat:") == 7
