# Merges signals, extends the control's skills, and critiques each. See docs/build.md.
_target_: skilltax.builder.creators.consolidating.Consolidating
prompt: consolidating.md
skill: null
