# A fresh workspace and HOME, but your files and the network stay within the agent's reach.
_target_: skilltax.sandbox.none.NoSandbox
memory_mb: 4096  # resident memory of the agent and its children
disk_mb: 10240  # what it may write to its workspace and HOME
packages: []  # pip requirements for the agent's Python, which always has openpyxl
processes: 512
