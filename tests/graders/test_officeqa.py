import csv
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import Outcome, Rubric, Task
from skilltax.graders.officeqa.careful import careful
from skilltax.graders.officeqa.grader import OfficeQaGrader, grade_answer
from skilltax.graders.officeqa.official import official

from helpers import shared


def recorded():
    with shared("published/officeqa/verdicts.csv").open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            yield row, grade_answer(row["truth"], row["prediction"], float(row["tolerance"]))


def test_official_repeats_the_real_scorer():
    rows = list(recorded())
    assert len(rows) == 118
    assert [row for row, grade in rows if grade.raw != (row["official_verdict"] == "1")] == []


def test_careful_agrees_with_the_reader():
    agreed = [
        g.passed == (r["reader_verdict"] == "1") for r, g in recorded() if r["reader_verdict"]
    ]
    assert sum(agreed) >= 0.95 * len(agreed) > 0


@pytest.mark.parametrize(
    ("truth", "reply", "passes"),
    [
        ("316", "a\nb <final_answer>\n 316\n</FINAL_ANSWER> c", True),
        ("316", "316\nin total", False),
        ("316", "316" + " " * 300 + "in total", False),
        ("316", "316\n\n", True),
        ("316", "<FINAL_ANSWER>1 <FINAL_ANSWER>316</FINAL_ANSWER>", False),
        ("316", "316 in 1950", True),
        ("316 ships", "316 ships in 1950", False),
        ("316 million", "316 of them, or so, in billions", True),
        ("316 million", "316 in billions", False),
        ("[7, 1500]", "7,1,500", True),
        ("[7, 1500]", "[1500, 7]", False),
        ("7, 1500", "1500 and 7", True),
        ("7, 7", "7, 9", True),
        ("0", "0.0", True),
        ("Peru", '"PERU"', True),
        ("Peru", "Peru (2)", False),
    ],
)
def test_official_rules(truth, reply, passes):
    assert official(truth, reply) is passes


@pytest.mark.parametrize(
    ("truth", "right", "wrong"),
    [
        ("4812 million", ["4.812B", "$4,812M", "about 4.8 billion dollars"], ["4,812 thousand"]),
        ("-18.6 million", ["($18.6 million)", "-$18,600,000", "a fall of 18.6"], ["18.6"]),
        ("-18.6", ["\u201318.6", "minus 18.6", "$(18.6)"], ["Total - 18.6", "a rise of 18.6"]),
        ("2.5%", ["2-1/2 percent", "2½%", "250 basis points"], ["25%", "$2.5"]),
        ("0.0625", ["6.25 per cent", ".0625", "6.25% (0.0625)"], ["0.0625%"]),
        ("1957", ["fiscal year 1957", "It peaked in 1957."], ["1958", "1957-58", "1957 or 1958"]),
        ("March 1941", ["Mar. 1941", "03/1941"], ["March 1942", "1941"]),
        ("March 3, 1941", ["3rd of March, 1941", "1941-03-03"], ["March 4, 1941", "March 1941"]),
        ("[3.2, 88]", ["a = 3.2, b = 88", "(3.2, 88)", "- 3.2\n- 88"], ["[88, 3.2]", "[3.2]"]),
        ("[120, 450]", ["[120,450]"], ["[120, 450, 7]"]),
        ("[120,450]", ["[120, 450]"], ["[450, 120]"]),
        ("7, 7", ["7 and 7"], ["7, 9"]),
        ("[0.5, Increased]", ["0.5, an increase"], ["0.5", "0.5, decreased"]),
        ("United Kingdom", ["It was the United Kingdom."], ["not the United Kingdom", "United"]),
        ("Perú", ["Peru\u0301."], ["Chile"]),
        ("No", ["No, it did not."], ["Yes", "No, or yes"]),
        ("316", [r"$\boxed{316}$", "3.16e2", "I added 100.\nAnswer: 316"], ["316 hundred"]),
        ("316", ["316 (not seasonally adjusted)", "316 (page 4)"], ["316 (not sure)", "over 316"]),
        ("316", ["316 between 1934 and 1946", "<FINAL_ANSWER>316"], ["between 300 and 316", ""]),
        ("€316", ["316 euros"], ["$316"]),
        ("14 months", ["14", "fourteen months"], ["14 years"]),
        ("25", ["twenty-five"], ["twenty", "five"]),
    ],
)
def test_careful_rules(truth, right, wrong):
    assert [reply for reply in right + wrong if careful(truth, reply, 0.01).passed] == right


def test_the_question_settles_the_unit_of_a_bare_truth():
    assert not careful("0.42", "0.42%").passed
    assert careful("0.42", "0.42%", question="What was the rate, in percent?").passed
    assert not careful("0.42", "42%", question="What was the rate, in percent?").passed
    assert careful("0.42", "42%", question="Give the percent change as a decimal.").passed
    assert not careful("1500", "1.5 billion").passed
    assert careful("1500", "1.5 billion", question="How much, in millions of dollars?").passed


@pytest.mark.parametrize(
    ("truth", "reply", "raw", "passed", "artifact"),
    [
        ("316", "316", True, True, None),
        ("316", "400", False, False, None),
        ("1957", "1961", True, False, "year"),
        ("2 billion", "2,000 million", False, True, "scale"),
        ("316", "not 316", True, False, "hedge"),
        ("316", "I looked.\nThe answer is 316.", False, True, "format"),
    ],
)
def test_a_grade_holds_both_verdicts(truth, reply, raw, passed, artifact):
    task = Task("t", "How much?", Rubric("officeqa", {"answer": truth, "tolerance": 0.01}))
    grade = OfficeQaGrader().grade(task, Outcome(reply), None)
    assert (grade.raw, grade.passed, grade.artifact) == (raw, passed, artifact)


@pytest.mark.parametrize("unit", ["<FINAL_ANSWER>", "</FINAL_ANSWER>", " ", "1,", "(", "9"])
def test_huge_replies(unit):
    noise = unit * (2_000_000 // len(unit))
    assert not grade_answer("316", noise).passed
    grade = grade_answer("316", f"{noise}</FINAL_ANSWER><FINAL_ANSWER>316</FINAL_ANSWER>")
    assert (grade.raw, grade.passed) == (True, True)


@given(st.decimals(Decimal("-1e6"), Decimal("1e6"), places=2).filter(bool))
def test_careful_sees_the_amount_through_its_spelling(value):
    truth = f"{value} million"
    for same in (f"${value:,} million", f"{value / 1000:f} bn", f"{value * 10**6:,.0f}"):
        assert careful(truth, same).passed
    for other in (f"{-value} million", f"{value} billion", f"{value * Decimal('1.02')} million"):
        assert not careful(truth, other, 0.01).passed


PIECES = [*"0123456789,.-()[]$% e/½²٣\n", "1984", "may ", " million", "not ", "<FINAL_ANSWER>"]
texts = st.lists(st.sampled_from(PIECES)).map("".join) | st.text()


@given(texts.filter(str.strip), texts, st.sampled_from([0, 0.01]))
def test_any_text_is_graded_and_every_difference_is_named(truth, reply, tolerance):
    grade = grade_answer(truth, reply, tolerance)
    assert bool(grade.artifact) == (grade.raw != grade.passed)


@pytest.mark.parametrize(
    "reply",
    ["\x1b[32m70\x1b[0m", "<think>69 or 70?</think>\n70", "70\n\nIs there anything else?"],
)
def test_careful_reads_past_presentation(reply):
    grade = grade_answer("70", reply)
    assert (grade.passed, grade.artifact) == (True, None if grade.raw else "format")
