"""Find the value that a reply commits to, without sight of the expected one."""
