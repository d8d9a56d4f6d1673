"""Why a task regressed, read from its paired traces by rules that need no model."""
