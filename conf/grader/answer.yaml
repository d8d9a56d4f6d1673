# Exact and toleranced answers. See docs/answers.md.
_target_: skilltax.graders.answer.AnswerGrader
