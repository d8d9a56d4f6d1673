# Checks the typed assertions of a skill's evals. See docs/evals.md.
_target_: skilltax.graders.assertions.AssertionsGrader
check_timeout_sec: 600
