# One skill for each signal, with no measurement. See docs/build.md.
_target_: skilltax.builder.creators.single_pass.SinglePass
prompt: single-pass.md
skill: null
