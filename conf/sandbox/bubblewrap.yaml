# No network, and of the host's files only its programs. Linux only.
_target_: skilltax.sandbox.bubblewrap.Bubblewrap
memory_mb: 4096  # resident memory of the agent and its children
disk_mb: 10240  # what it may write to its workspace and HOME
tmp_mb: 1024  # size of /tmp, and of /dev/shm
read_only: []  # more files and folders for the agent to see
packages: []  # pip requirements for the agent's Python, which always has openpyxl
processes: 512
