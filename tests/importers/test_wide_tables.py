import pytest

from skilltax.core import InputError
from skilltax.importers.table import read_results

from helpers import shared


def read(folder, text, columns=None):
    (folder / "r.csv").write_text(text)
    return read_results(folder / "r.csv", columns or {})


@pytest.mark.parametrize(
    ("header", "columns", "arms"),
    [
        ("passed_raw,passed_skill", {}, ("raw", "skill")),
        ("Raw Score,Skill Score", {}, ("raw", "skill")),
        ("without_skill,with_skill", {}, ("without_skill", "with_skill")),
        ("pass_rate_without,pass_rate_with", {}, ("without", "with")),
        ("Before,After", {"arm.none": "Before", "arm.My-Skill": "After"}, ("none", "My-Skill")),
    ],
)
def test_a_column_for_each_arm(tmp_path, header, columns, arms):
    trials = read(tmp_path, f"task,{header}\na,0,1\nb,1,\n", columns).trials
    assert trials["arm"].to_list() == [arms[0], arms[0], arms[1], arms[1]]
    assert trials["passed"].to_list() == [False, True, True, None]
    assert trials["finished"].all()


def test_only_columns_like_the_control_are_arms(tmp_path):
    results = read(tmp_path, "task,level,none,a,b,delta,note\n1,3,no,yes,no,1,x\n2,4,no,no,no,0,y")
    assert set(results.trials["arm"]) == {"none", "a", "b"}
    assert "none, a, b are read as arms" in results.warnings[0]
    with pytest.raises(InputError, match=r"arm\.NAME=COLUMN"):
        read(tmp_path, "task,a,b\n1,0,1")


def test_one_run_in_several_rows_counts_once(tmp_path):
    results = read(tmp_path, "task,passed_raw,passed_a,raw_trial\n1,1,0,x\n1,1,1,x\n")
    assert results.trials["arm"].to_list() == ["raw", "a", "a"]
    assert "counts once" in results.warnings[0]
    assert read(tmp_path, "task,arm,passed,run_id\n1,a,1,x\n1,a,1,x\n1,a,0,x").trials.height == 3


def test_a_closing_row_of_totals_is_no_task(tmp_path):
    results = read(tmp_path, "task,none,a\nmean,0,1\nb,1,1\nTotal,1,2")
    assert set(results.trials["task"]) == {"mean", "b"}
    assert "(Total) are left out" in results.warnings[0]


def test_tallies(tmp_path):
    trials = read(tmp_path, "task,arm,trials,passes\n1,a,3,2").trials
    assert trials["passed"].to_list() == [True, True, False]
    text = "task,trials_without,trials_with,reward_sum_without,reward_sum_with\n1,2,4,1,3"
    assert read(tmp_path, text).trials["score"].to_list() == [0.5, 0.75]


def test_skills_loaded(tmp_path):
    text = 'task,arm,passed,skills_loaded\n1,a,1,x; y\n2,a,1,"x,z"\n3,a,1,\n4,a,1,NA'
    assert read(tmp_path, text).trials["bodies_read"].to_list() == [
        ["x", "y"],
        ["x", "z"],
        [],
        None,
    ]


def test_the_published_interval_by_task(project):
    path = shared("published/demystifying-skills/triples.csv")
    ran = project.run("report", path, "--control", "raw", "--column", "benchmark=", "--json")
    (skill,) = [c for c in ran.json["comparisons"] if c["treatment"] == "skill"]
    assert (skill["ci_low"], skill["ci_high"]) == pytest.approx((-7.75, 13.43), abs=0.005)
