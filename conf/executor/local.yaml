# Threads in the driver's own process.
_target_: skilltax.engine.executors.LocalExecutor
