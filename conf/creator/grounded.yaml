# Narrow skills with an executable check, kept only if they break nothing. See docs/build.md.
_target_: skilltax.builder.creators.grounded.Grounded
prompt: grounded.md
description_chars: 300
tasks: null
