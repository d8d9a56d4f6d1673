"""An answer matches itself, and a number matches no other."""

from damage import examples, joined
from hypothesis import given
from hypothesis import strategies as st

from skilltax.core import Outcome, Rubric, Task
from skilltax.graders.answer import AnswerGrader
from skilltax.graders.officeqa.grader import grade_answer

PIECES = [*"0159,.-()[]$%e/ ½²٣ſ\n*", "1984", "000", "may ", " million", " x 10^", "e999", "1/0"]
PIECES += ["answer: ", " is ", "not ", "twenty-one", "fy", "9" * 400, "2,500"]
texts = joined(PIECES, 8)
answers = texts.filter(str.strip)


def verdicts(truth, reply, tolerance=0):
    task = Task("t", "?", Rubric("answer", {"answer": truth, "tolerance": tolerance}))
    plain = AnswerGrader().grade(task, Outcome(reply))
    return plain.passed, grade_answer(truth, reply, tolerance).passed


@examples(150)
@given(answers, texts, st.sampled_from([0, 0.01]))
def test_a_tagged_answer_matches_itself_whatever_precedes_it(answer, chatter, tolerance):
    assert verdicts(answer, f"{chatter}<FINAL_ANSWER>{answer}</FINAL_ANSWER>", tolerance) == (
        True,
        True,
    )


@examples(150)
@given(answers, texts | st.sampled_from(["\ud800", "9" * 5000, "1e" + "9" * 5000]))
def test_a_tolerance_never_fails_a_reply(truth, reply):
    for strict, lenient in zip(verdicts(truth, reply), verdicts(truth, reply, 0.05), strict=True):
        assert lenient or not strict


@examples(60)
@given(st.integers(), st.integers(), st.sampled_from(["{}", "{:,}", "The answer is {}.", "**{}**"]))
def test_a_whole_number_matches_only_itself(truth, given, form):
    assert verdicts(str(truth), form.format(truth)) == (True, True)
    assert verdicts(str(truth), form.format(given)) == (truth == given,) * 2
