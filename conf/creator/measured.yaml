# Drafts, measures and rewrites each skill, and drops one that never helps. See docs/build.md.
_target_: skilltax.builder.creators.measured.Measured
prompt: measured.md
skill: null
rounds: 3
tasks: 8
repeats: 1
